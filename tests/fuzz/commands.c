// A command line, through the guard rail and the masking of secrets.
#include "gateway/filter/guard.h"
#include "gateway/filter/mask.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    auto_free char *text = xstrndup(data, size);
    struct error err;
    guard_check(text, &err);
    // Quoted as an argument, no text is a command.
    auto_buf quoted = { 0 };
    buf_add_text(&quoted, "echo ");
    text_add_shell_word(&quoted, text);
    assert(guard_check(quoted.data, &err) == 0);
    free(mask_text(text));
    free(mask_variable(&(struct masker){ 0 }, text));
    free(mask_log(&(struct masker){ 0 }, text));
    return 0;
}
