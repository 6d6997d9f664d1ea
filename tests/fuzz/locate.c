// The resolver, with an app and a runner that answer whatever they like. The input's first line is
// the path, and each further line is the answer to one question.
#include "gateway/tools/files/locate.h"
#include "base/path.h"
#include "tests/fuzz/fuzz.h"

static struct mount mounts[] = {
    { "/d", "/d", .type = "volume" },
    { "/d/w", .reason = "withheld", .type = "bind" },
    { "/lib", "/mnt/app/lib", .type = "bind" },
    { "/v/w", .reason = "withheld", .type = "bind" },
};

// "d" is a folder, "f" a file, and "lTARGET" a link. A runner says where it is: "lTARGET PATH".
static bool answer(struct facts *facts, const struct location *asked, char *line) {
    enum file_kind kind = *line == 'd'   ? KIND_DIRECTORY
                          : *line == 'f' ? KIND_FILE
                          : *line == 'l' ? KIND_LINK
                                         : KIND_ABSENT;
    bool is_runner = asked->step == LOCATE_ASK_RUNNER;
    assert(!is_runner || asked->mount->target);
    char *target = kind == KIND_LINK ? strsep(&line, " ") + 1 : NULL;
    if (!is_runner || kind == KIND_ABSENT) {
        facts_add(facts, &(struct fact){ asked->path, kind, 0, target, is_runner });
        return true;
    }
    auto_wire reply = { 0 };
    wire_put_text(&reply, TAG_KIND, kind == KIND_DIRECTORY ? "directory" : "file");
    wire_put_text(&reply, TAG_LINK, target);
    wire_put_text(&reply, TAG_PATH, line);
    return facts_add_reply(facts, asked, wire_written(&reply));
}

static void check_end(const struct app_view *view, const struct facts *facts, const char *path) {
    auto_free char *clean = path_clean("/", path);
    assert(text_is(path, clean));
    assert(!path_within_any(path, WORDS("/d/w", "/v/w", "/proc", "/sys", "/dev", "/run/secrets")));
    const struct mount *mount = mounts_at_path(view->mounts, path);
    bool is_runners = view->has_debugger || mount;
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        bool is_the_end = fact->is_from_runner == is_runners && text_is(fact->path, path);
        assert(!(is_the_end && is_runners && fact->kind == KIND_LINK));
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    auto_free char *text = xstrndup(data, size);
    char *rest = text, nothing[] = "";
    const char *typed = strsep(&rest, "\n");
    struct app_view view = { &(struct mounts){ mounts, COUNT(mounts) }, "/d", false, size % 2 };
    struct facts facts = { 0 };
    auto_location location = { 0 };
    // Each answer is a new fact, and facts_add asserts that their number is bounded.
    do {
        location_free(&location);
        locate(&view, &facts, typed, &location);
    } while (location.step >= LOCATE_ASK_ENGINE &&
             answer(&facts, &location, rest ? strsep(&rest, "\n") : nothing));
    if (location.step == LOCATE_DONE)
        check_end(&view, &facts, location.path);
    facts_free(&facts);
    return 0;
}
