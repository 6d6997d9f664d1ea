#include "gateway/tools/files/locate.h"

#include <assert.h>
#include <limits.h>

#include "base/path.h"
#include "common/wire/paths.h"

// The kernel follows 40 links. A leg is the stretch from one link or ".." to the next.
enum { MAX_LINKS = 40, MAX_LEGS = 100 };

struct search {
    const struct app_view *view;
    const struct facts *facts;
    struct location *location;
    char *path; // clean
    char *rest; // from the first ".." on, which must wait until the links before it are followed
    char **hiding_places; // for each mount, where it really lies if it is withheld; found once
    int links;
};

// How far the facts take us down a path.
struct descent {
    const struct fact *fact; // NULL if the part in `length` has to be asked about
    size_t length;           // of the part of the path that it is about
};

static const struct mount whole_root = { (char[]){ "/" }, (char[]){ "/" } };

static const struct fact *find_fact(const struct facts *facts, const char *path, size_t length,
                                    bool is_from_runner) {
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++)
        if (fact->is_from_runner == is_from_runner && strncmp(fact->path, path, length) == 0 &&
            !fact->path[length])
            return fact;
    return NULL;
}

static size_t next_end(const char *path, size_t end) {
    return end + 1 + strcspn(path + end + 1, "/");
}

// The Engine would follow a link in a path's parents unseen, so it is asked about each of them.
static struct descent descend_by_engine(const struct facts *facts, const char *path) {
    static const struct fact root = { .kind = KIND_DIRECTORY }, absent = { .kind = KIND_ABSENT };
    struct descent descent = { &root, text_is(path, "/") };
    while (descent.fact && descent.fact->kind == KIND_DIRECTORY && path[descent.length]) {
        descent.length = next_end(path, descent.length);
        descent.fact = find_fact(facts, path, descent.length, false);
    }
    if (descent.fact && descent.fact->kind != KIND_LINK && path[descent.length])
        descent.fact = &absent;
    return descent;
}

// The runner stops at the first link by itself, so it is asked about the whole path.
static struct descent descend_by_runner(const struct facts *facts, const struct mount *mount,
                                        const char *path) {
    struct descent descent = { NULL, strlen(path) };
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        bool is_link_on_the_way = fact->is_from_runner && fact->kind == KIND_LINK &&
                                  path_within(path, fact->path) &&
                                  path_within(fact->path, mount->path);
        if (is_link_on_the_way && strlen(fact->path) <= descent.length)
            descent = (struct descent){ fact, strlen(fact->path) };
    }
    if (!descent.fact)
        descent.fact = find_fact(facts, path, descent.length, true);
    return descent;
}

static bool is_dots(const char *name, size_t length) {
    return length <= 2 && strspn(name, ".") >= length;
}

// Begins a leg towards `path`, from a folder that has no link in it.
static void head_for(struct search *search, const char *folder, const char *path) {
    auto_free char *whole = xformat("%s/%s/", path, search->rest ? search->rest : "");
    // No link comes before the dots at the start, so those can be taken as text.
    char *name = whole;
    while (*name && is_dots(name, strcspn(name, "/")))
        name += strcspn(name, "/") + 1;
    char *dots = strstr(name, "/../");
    xreplace(&search->rest, dots ? xstrdup(dots + 1) : NULL);
    if (dots)
        *dots = '\0';
    xreplace(&search->path, path_clean(folder, whole));
}

static char *through_link(const char *path, struct descent link) {
    return xformat("%s/%s", link.fact->link, path + link.length);
}

// The functions that return a bool say whether they have settled the location.

static bool ask(struct search *search, const char *path, size_t length, const struct mount *mount) {
    struct location *location = search->location;
    location->step = mount ? LOCATE_ASK_RUNNER : LOCATE_ASK_ENGINE;
    location->path = xstrndup(path, length);
    location->mount = mount;
    if (search->facts->count == LOCATE_MAX_FACTS) {
        location->step = LOCATE_REFUSED;
        error_format(&location->refusal, ERR_INVALID,
                     "the path is too deep, or has too many links");
    }
    return true;
}

static bool refuse(struct search *search, enum error_kind kind, const char *why) {
    search->location->step = LOCATE_REFUSED;
    error_format(&search->location->refusal, kind, "%.300s %s", search->path, why);
    return true;
}

static bool refuse_mount(struct search *search, const struct mount *mount) {
    auto_free char *why =
        xformat("is on the app's mount %.200s, which is withheld: %s", mount->path, mount->reason);
    return refuse(search, ERR_FORBIDDEN, why);
}

static bool refuse_by_name(struct search *search, const struct mount *mount) {
    // A debugger shows the names in a tmpfs, and itself refuses the rest.
    if (mount && !mount->target && !(search->view->has_debugger && text_is(mount->type, "tmpfs")))
        return refuse_mount(search, mount);
    if (path_within_any(search->path, WORDS("/proc", "/sys", "/dev")))
        return refuse(search, ERR_FORBIDDEN,
                      "is in /proc, /sys or /dev, which the file tools do not reach");
    if (mounts_is_secret_path(search->path) && !search->view->allows_secrets)
        return refuse(search, ERR_FORBIDDEN, "is among the app's secrets, which are withheld");
    if (strlen(search->path) >= PATH_MAX)
        return refuse(search, ERR_INVALID, "is too long");
    return false;
}

// A mount on /var/run/x really lies at /run/x, so each withheld mount's own path is followed too.
static bool find_hiding_place(struct search *search, const struct mount *mount, char **place) {
    *place = xstrdup(mount->path);
    for (int links = 0; links <= MAX_LINKS; links++) {
        struct descent descent = descend_by_engine(search->facts, *place);
        if (!descent.fact)
            return ask(search, *place, descent.length, NULL);
        if (descent.fact->kind != KIND_LINK)
            break;
        auto_free char *target = through_link(*place, descent);
        xreplace(place, path_clean("/", target));
    }
    return false;
}

static bool refuse_by_place(struct search *search) {
    const struct mounts *mounts = search->view->mounts;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        char **place = &search->hiding_places[i];
        // The archive API does not see a tmpfs.
        if ((mount->target && !mount->is_indirect) || text_is(mount->type, "tmpfs"))
            continue;
        if (!*place && find_hiding_place(search, mount, place))
            return true;
        if (!text_is(*place, mount->path) && path_within(search->path, *place))
            return refuse_mount(search, mount);
    }
    return false;
}

static bool follow_link(struct search *search, struct descent link) {
    if (++search->links > MAX_LINKS)
        return refuse(search, ERR_INVALID, "has too many links");
    search->location->is_dangling |= !search->path[link.length] && !search->rest;
    auto_free char *folder = xformat("%s/..", link.fact->path);
    auto_free char *target = through_link(search->path, link);
    head_for(search, folder, target);
    return false;
}

static bool arrive(struct search *search, const struct mount *mount, const struct fact *fact) {
    struct location *location = search->location;
    location->step = LOCATE_DONE;
    location->path = TAKE(search->path);
    location->mount = mount;
    location->kind = fact->kind;
    location->size = fact->size;
    location->is_dangling &= fact->kind == KIND_ABSENT;
    return true;
}

static bool take_leg(struct search *search) {
    const struct mount *mount = mounts_at_path(search->view->mounts, search->path);
    bool is_runners = search->view->has_debugger || mount;
    if (refuse_by_name(search, mount) || (!is_runners && refuse_by_place(search)))
        return true;
    if (search->view->has_debugger)
        mount = &whole_root;
    struct descent descent = is_runners ? descend_by_runner(search->facts, mount, search->path)
                                        : descend_by_engine(search->facts, search->path);
    if (!descent.fact)
        return ask(search, search->path, descent.length, is_runners ? mount : NULL);
    if (descent.fact->kind == KIND_LINK)
        return follow_link(search, descent);
    if (!search->rest)
        return arrive(search, mount, descent.fact);
    head_for(search, search->path, ".");
    return false;
}

void locate(const struct app_view *view, const struct facts *facts, const char *typed,
            struct location *location) {
    struct search search = { view, facts, location,
                             .hiding_places = xalloc((view->mounts->count + 1) * sizeof(char *)) };
    *location = (struct location){ 0 };
    head_for(&search, view->directory, typed);
    bool is_settled = false;
    for (int legs = 0; !is_settled; legs++)
        is_settled = legs < MAX_LEGS ? take_leg(&search)
                                     : refuse(&search, ERR_INVALID, "has too many links and dots");
    for (size_t i = 0; i < view->mounts->count; i++)
        free(search.hiding_places[i]);
    free(search.hiding_places);
    free(search.path);
    free(search.rest);
}

void location_free(struct location *location) {
    free(TAKE(location->path));
}

void facts_add(struct facts *facts, const struct fact *fact) {
    assert(facts->count < LOCATE_MAX_FACTS); // no question is asked past that
    struct fact *copy = &facts->items[facts->count++];
    *copy = *fact;
    copy->path = xstrdup(fact->path);
    copy->link = xstrdup(fact->link ? fact->link : "");
}

bool facts_add_reply(struct facts *facts, const struct location *asked, struct wire_view reply) {
    const struct mount *mount = asked->mount;
    if (!wire_has(reply, TAG_LINK)) {
        bool is_folder = wire_is(wire_get(reply, TAG_KIND), "directory");
        facts_add(facts, &(struct fact){ asked->path, is_folder ? KIND_DIRECTORY : KIND_FILE,
                                         .is_from_runner = true });
        return true;
    }
    auto_free char *whole = locate_in_sandbox(mount, asked->path);
    auto_free char *link = wire_text(reply, TAG_PATH);
    auto_free char *target = wire_text(reply, TAG_LINK);
    if (!path_within(link, mount->target) || !path_within(whole, link) || !*target ||
        strlen(target) > PATH_MAX)
        return false;
    auto_free char *path = path_clean(mount->path, path_below(link, mount->target));
    facts_add(facts, &(struct fact){ path, KIND_LINK, .link = target, .is_from_runner = true });
    return true;
}

void facts_free(struct facts *facts) {
    for (; facts->count; facts->count--) {
        free(facts->items[facts->count - 1].path);
        free(facts->items[facts->count - 1].link);
    }
}

bool locate_is_in_sandbox(const struct mounts *mounts, const char *typed) {
    auto_free char *path = path_clean("/", typed);
    return *typed != '/' ||
           (path_within(path, PATH_WORKING_DIRECTORY) && !mounts_at_path(mounts, path));
}

char *locate_in_sandbox(const struct mount *mount, const char *path) {
    return path_clean(mount->target, path_below(path, mount->path));
}
