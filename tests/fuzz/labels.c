// Lines of key=value, as labels.
#include "reconcile/plan/labels.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    auto_free char *text = xstrndup(data, size);
    auto_json *labels = json_new_object();
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, "=");
        json_set_text(labels, key, line ? line : "");
    }
    labels_opt_in(labels, false);
    free(labels_find_typos(labels));
    struct spec spec;
    struct error err;
    if (labels_parse(labels, &(struct policy){ .memory = 1 << 30, .cpus = 2, .pids = 1024 }, &spec,
                     &err) == 0) {
        // With nothing in --allow, no label widens a sandbox or lifts a limit.
        assert(!spec.secrets && !spec.capabilities.count && !spec.runtime);
        assert(spec.memory > 0 && spec.cpus > 0 && spec.pids > 0 && spec.timeout > 0);
        assert(!spec.locked ||
               (spec.no_network && spec.volumes != VOLUMES_RW && text_starts(spec.user, "65534:")));
    }
    spec_free(&spec);
    return 0;
}
