// `sidebox cp`: works out which side is which.
#include <string.h>

#include "cli/client/in.h"
#include "cli/client/out.h"
#include "cli/interrupt.h"
#include "cli/run.h"

static const char *colon_of(const char *word) {
    return *word == '/' || *word == '.' ? NULL : strchr(word, ':');
}

int run_cp(const struct config *config, char *const *words, struct error *err) {
    bool is_inward = colon_of(words[1]);
    const char *remote = words[is_inward], *colon = colon_of(remote);
    if (!colon || colon == remote || colon_of(words[!is_inward]) || !*words[!is_inward]) {
        error_format(
            err, ERR_INVALID,
            "exactly one of the two must be APP:PATH; begin a local path that has a colon with ./");
        return EXIT_USAGE;
    }
    if (text_is(words[!is_inward], "-")) {
        error_format(err, ERR_INVALID, "for stdin or stdout, use `sidebox exec APP -- cat` or tar");
        return EXIT_USAGE;
    }
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    auto_free char *app = xstrndup(remote, (size_t)(colon - remote));
    struct copy copy = { &client,           app,    colon + 1,
                         words[!is_inward], config, progress_start(config->quiet) };
    int result = (is_inward ? copy_in : copy_out)(&copy, err);
    progress_end(&copy.progress, result == 0);
    if (interrupt_signal())
        err->kind = ERR_NONE;
    return result == 0          ? 0
           : interrupt_signal() ? EXIT_BY_SIGNAL + interrupt_signal()
                                : EXIT_FAILURE;
}
