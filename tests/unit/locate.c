// The resolver's decisions, on a made-up app.
#include "gateway/tools/files/locate.h"
#include "base/path.h"
#include "tests/unit/unit.h"

static struct mount mounts[] = {
    { "/alias/keys", .reason = "it is secret", .type = "bind" },
    { "/data", "/data", .type = "volume" },
    { "/data/private", .reason = "it is nested", .type = "bind" },
    { "/lib", "/mnt/app/lib", .type = "bind" },
    { "/scratch", .reason = "it is a tmpfs", .type = "tmpfs" },
};

// A path, then "d" for a folder, "f" for a file, or where a link leads.
static const char *const files[][2] = {
    { "/alias", "/run" },
    { "/run", "d" },
    { "/run/keys", "d" },
    { "/run/keys/id", "f" },
    { "/etc", "d" },
    { "/etc/conf", "f" },
    { "/etc/live", "/data/v1" },
    { "/etc/key", "/run/keys/id" },
    { "/data", "d" },
    { "/data/file", "f" },
    { "/data/v1", "d" },
    { "/data/v1/deep", "d" },
    { "/data/v1/file", "f" },
    { "/data/deep", "v1/deep" },
    { "/data/out", "../etc" },
    { "/data/loop", "loop" },
    { "/data/dangling", "/nowhere" },
    { "/data/sly", "private/x" },
    { "/data/token", "/run/secrets/token" },
    { "/data/self", "/proc/self/environ" },
    { "/lib", "d" },
    { "/lib/file", "f" },
    { "/lib/link", "file" },
    { "/lib/up", "../etc/conf" },
};

static struct fact look_up(char *path) {
    for (size_t i = 0; i < COUNT(files); i++) {
        const char *what = files[i][1];
        if (text_is(files[i][0], path))
            return (struct fact){ path,
                                  text_is(what, "d")   ? KIND_DIRECTORY
                                  : text_is(what, "f") ? KIND_FILE
                                                       : KIND_LINK,
                                  .link = (char *)what };
    }
    return (struct fact){ path, KIND_ABSENT };
}

// The Engine gives a link's end as an absolute path.
static void answer_as_engine(struct facts *facts, const struct location *asked) {
    struct fact fact = look_up(asked->path);
    auto_free char *folder = path_clean(asked->path, "..");
    auto_free char *end = fact.kind == KIND_LINK ? path_clean(folder, fact.link) : NULL;
    fact.link = end;
    facts_add(facts, &fact);
}

static void answer_as_runner(struct facts *facts, const struct location *asked) {
    struct fact fact = { .kind = KIND_DIRECTORY };
    auto_free char *part = NULL;
    for (size_t end = 0; asked->path[end] && fact.kind != KIND_LINK; fact = look_up(part)) {
        end += 1 + strcspn(asked->path + end + 1, "/");
        xreplace(&part, xstrndup(asked->path, end));
    }
    if (fact.kind == KIND_ABSENT) {
        facts_add(facts, &(struct fact){ asked->path, KIND_ABSENT, .is_from_runner = true });
        return;
    }
    auto_free char *in_sandbox = locate_in_sandbox(asked->mount, part);
    auto_wire reply = { 0 };
    wire_put_text(&reply, TAG_PATH, in_sandbox);
    wire_put_text(&reply, TAG_KIND, fact.kind == KIND_DIRECTORY ? "directory" : "file");
    wire_put_text(&reply, TAG_LINK, fact.kind == KIND_LINK ? fact.link : NULL);
    assert_true(facts_add_reply(facts, asked, wire_written(&reply)));
}

// Returns how many questions it took.
static size_t locate_fully(const char *typed, struct location *location) {
    struct app_view view = { &(struct mounts){ mounts, COUNT(mounts) }, "/etc", false };
    struct facts facts = { 0 };
    for (locate(&view, &facts, typed, location); location->step >= LOCATE_ASK_ENGINE;
         locate(&view, &facts, typed, location)) {
        (location->step == LOCATE_ASK_ENGINE ? answer_as_engine : answer_as_runner)(&facts,
                                                                                    location);
        location_free(location);
    }
    size_t questions = facts.count;
    facts_free(&facts);
    return questions;
}

static const struct { // NOLINT(*Padding): in the order that reads best
    const char *typed, *path;
    enum file_kind kind;
    const char *in_sandbox;
    bool is_dangling;
} found[] = {
    { "/", "/", KIND_DIRECTORY },
    { "/etc/conf", "/etc/conf", KIND_FILE },
    { "conf", "/etc/conf", KIND_FILE },
    { "../data/file", "/data/file", KIND_FILE, "/data/file" },
    { "//data/./v1/", "/data/v1", KIND_DIRECTORY, "/data/v1" },
    { "/../../data", "/data", KIND_DIRECTORY, "/data" },
    { "/etc/live/file", "/data/v1/file", KIND_FILE, "/data/v1/file" },
    { "/data/out/conf", "/etc/conf", KIND_FILE },
    { "/data/deep/../file", "/data/v1/file", KIND_FILE, "/data/v1/file" },
    { "/etc/live/../file", "/data/file", KIND_FILE, "/data/file" },
    { "/lib/link", "/lib/file", KIND_FILE, "/mnt/app/lib/file" },
    { "/lib/up", "/etc/conf", KIND_FILE },
    { "/data/new/file", "/data/new/file", KIND_ABSENT, "/data/new/file" },
    { "/data/deep/new", "/data/v1/deep/new", KIND_ABSENT, "/data/v1/deep/new" },
    { "/etc/conf/below", "/etc/conf/below", KIND_ABSENT },
    { "/database", "/database", KIND_ABSENT },
    { "/data/dangling", "/nowhere", KIND_ABSENT, NULL, true },
};

EACH_ROW(found) {
    auto_location location;
    locate_fully(row->typed, &location);
    assert_int_equal(location.step, LOCATE_DONE);
    assert_string_equal(location.path, row->path);
    assert_int_equal(location.kind, row->kind);
    assert_int_equal(location.is_dangling, row->is_dangling);
    auto_free char *in_sandbox =
        location.mount ? locate_in_sandbox(location.mount, location.path) : NULL;
    assert_string_equal(in_sandbox ? in_sandbox : "", row->in_sandbox ? row->in_sandbox : "");
}

static const struct {
    const char *typed;
    enum error_kind kind;
    const char *why;
} refused[] = {
    { "/alias/keys/id", ERR_FORBIDDEN, "it is secret" },
    { "/run/keys/id", ERR_FORBIDDEN, "it is secret" },
    { "/etc/key", ERR_FORBIDDEN, "it is secret" },
    { "/data/out/key", ERR_FORBIDDEN, "it is secret" },
    { "/data/sly", ERR_FORBIDDEN, "it is nested" },
    { "/data/private/../file", ERR_FORBIDDEN, "it is nested" },
    { "/scratch/x", ERR_FORBIDDEN, "it is a tmpfs" },
    { "/data/token", ERR_FORBIDDEN, "among the app's secrets" },
    { "/data/self", ERR_FORBIDDEN, "/proc, /sys or /dev" },
    { "../dev/zero", ERR_FORBIDDEN, "/proc, /sys or /dev" },
    { "/data/loop", ERR_INVALID, "too many links" },
};

EACH_ROW(refused) {
    auto_location location;
    locate_fully(row->typed, &location);
    assert_int_equal(location.step, LOCATE_REFUSED);
    assert_int_equal(location.refusal.kind, row->kind);
    assert_contains(location.refusal.text, row->why);
}

TEST(path_on_a_mount_takes_one_question) {
    auto_location location;
    assert_int_equal(locate_fully("/data/v1/deep", &location), 1);
}

static const char *const false_links[] = { "/etc/conf", "/data/other", "/data/v1/file/below", "/",
                                           "" };

EACH_ROW(false_links) {
    struct facts facts = { 0 };
    auto_wire reply = { 0 };
    wire_put_text(&reply, TAG_PATH, *row);
    wire_put_text(&reply, TAG_LINK, "/data/file");
    assert_false(facts_add_reply(
        &facts, &(struct location){ LOCATE_ASK_RUNNER, "/data/v1/file", &mounts[1] },
        wire_written(&reply)));
}
