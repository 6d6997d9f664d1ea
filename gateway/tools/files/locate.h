// Decides where a path of the app's leads, link by link, and whether it may be reached. Pure: it
// works from the facts that it is given, and says which one it needs next. resolve.c asks for them.
#pragma once

#include "common/wire/frame.h"
#include "reconcile/plan/mounts.h"

enum file_kind { KIND_ABSENT, KIND_FILE, KIND_DIRECTORY, KIND_LINK, KIND_OTHER };

enum { LOCATE_MAX_FACTS = 200 };

struct fact {
    char *path; // as the app names it
    enum file_kind kind;
    int64_t size; // known only from the Engine
    char *link;
    bool is_from_runner;
};

// All zeroes is none.
struct facts {
    struct fact items[LOCATE_MAX_FACTS];
    size_t count;
};

struct app_view {
    const struct mounts *mounts;
    const char *directory; // where a relative path begins
    bool allows_secrets;
    bool has_debugger; // which is then asked about everything, as one mount at "/"
};

struct location {
    enum { LOCATE_DONE, LOCATE_REFUSED, LOCATE_ASK_ENGINE, LOCATE_ASK_RUNNER } step;
    char *path;                // to ask about; or the end, with no link in it. Owned
    const struct mount *mount; // the shared one that holds it, or NULL
    enum file_kind kind;
    int64_t size;
    bool is_dangling; // the last name that was typed is a link, and it leads nowhere
    struct error refusal;
};

void locate(const struct app_view *view, const struct facts *facts, const char *typed,
            struct location *location);
void location_free(struct location *location);
#define auto_location __attribute__((cleanup(location_free))) struct location

// These answer a location's question. The first copies the strings. The second takes the reply to
// a WIRE_READ, and returns false if that makes no sense.
void facts_add(struct facts *facts, const struct fact *fact);
bool facts_add_reply(struct facts *facts, const struct location *asked, struct wire_view reply);
void facts_free(struct facts *facts);

// Whether a path is the sandbox's own, whatever the app may have under that name.
bool locate_is_in_sandbox(const struct mounts *mounts, const char *typed);

// Where the sandbox has a path that lies on a shared mount. The caller frees it.
char *locate_in_sandbox(const struct mount *mount, const char *path);
