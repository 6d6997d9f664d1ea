// A text, through the guard rail, the masking of secrets, and the readers of logs and variables.
#include "gateway/filter/guard.h"
#include "gateway/filter/level.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/checks/verdict.h"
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
    auto_json *app = json_new_object();
    json_set_words(json_set_object(app, "Config"), "Env", WORDS(text));
    struct observations seen = { .app = json_object_get(app),
                                 .dependencies = dependencies_find(app, &(struct masker){ 0 }) };
    struct list all = { 0 }, findings = { 0 };
    json_set_int(json_set_object(app, "State"), "ExitCode", 1);
    log_summary_read(&seen.log, log, false);
    list_append(&all, &seen.node);
    verdict_find(&all, NULL, &findings);
    findings_free(&findings);
    observations_free(&seen);
    return 0;
}
