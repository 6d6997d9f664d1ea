// A text, through the guard rail, the masking of secrets, and the readers of logs and variables.
#include "gateway/filter/guard.h"
#include "gateway/filter/level.h"
#include "gateway/filter/mask.h"
#include "gateway/filter/repeats.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/verdict.h"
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
    auto_free char *log = xformat("2026-01-31T12:00:00Z %s", text);
    auto_json *app = json_new_object(), *errors = repeats_group(log, level_is_error);
    json_set_words(json_set_object(app, "Config"), "Env", WORDS(text));
    auto_json *dependencies = dependencies_find(app, &(struct masker){ 0 });
    json_object_put(verdict_findings(&(struct observations){
        app, 0, &(struct masker){ 0 }, .errors = errors, .dependencies = dependencies }));
    return 0;
}
