#include "reconcile/plan/account.h"

#include <string.h>

#include "base/text.h"
#include "base/timer.h"
#include "base/units.h"
#include "docker/archive.h"

static bool read_id(const char *text, uint32_t *id) {
    struct error ignored;
    int64_t number = 0;
    if (!text_is_any_case(text, "root") &&
        units_parse_count(text, 0, INT32_MAX, &number, &ignored) < 0)
        return false;
    *id = (uint32_t)number;
    return true;
}

static const char *group_of(const char *user) {
    const char *colon = strchr(user, ':');
    return colon ? colon + 1 : "";
}

int account_parse(const char *text, struct account *account, struct error *err) {
    auto_free char *uid = xstrndup(text, strcspn(text, ":"));
    if (read_id(uid, &account->uid) &&
        read_id(strchr(text, ':') ? group_of(text) : uid, &account->gid))
        return 0;
    return error_set(err, ERR_INVALID,
                     "'%.80s' is not a user; write root, app, or numbers such as 1000:1000", text);
}

char *account_format(struct account account) {
    return xformat("%u:%u", account.uid, account.gid);
}

struct account account_of_sandbox(json_object *sandbox) {
    struct account account = { 0 };
    struct error ignored;
    account_parse(json_get_text_or(json_get(sandbox, "Config"), "User", ""), &account, &ignored);
    return account;
}

// Finds the line "name:password:id:second:..." whose name or id is `wanted`.
static bool look_up(const char *file, const char *wanted, uint32_t *id, uint32_t *second) {
    auto_free char *copy = xstrdup(file);
    for (char *lines = copy, *line; (line = strsep(&lines, "\r\n"));) {
        const char *fields[4];
        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = line ? strsep(&line, ":") : "";
        if ((text_is(fields[0], wanted) || text_is(fields[2], wanted)) && read_id(fields[2], id) &&
            (!second || read_id(fields[3], second)))
            return true;
    }
    return false;
}

int account_resolve(const char *user, const char *passwd, const char *group,
                    struct account *account, struct error *err) {
    auto_free char *name = xstrndup(user, strcspn(user, ":"));
    const char *group_name = group_of(user);
    *account = (struct account){ 0 };
    if ((!*name || look_up(passwd, name, &account->uid, &account->gid) ||
         read_id(name, &account->uid)) &&
        (!*group_name || look_up(group, group_name, &account->gid, NULL) ||
         read_id(group_name, &account->gid)))
        return 0;
    return error_set(
        err, ERR_INVALID,
        "the app's user '%.80s' is not in its /etc/passwd and /etc/group; give the user "
        "as numbers instead",
        user);
}

static const char *const files[] = { "/etc/passwd", "/etc/group" };

struct lookup {
    struct op op;
    struct docker *docker;
    struct op *step;
    char *app_id, *user;
    struct buf contents[COUNT(files)];
    size_t file;
    account_done *done;
    void *owner;
};

static void lookup_free(struct op *op) {
    struct lookup *lookup = CONTAINER_OF(op, struct lookup, op);
    op_cancel(&lookup->step);
    free(lookup->app_id);
    free(lookup->user);
    buf_free(&lookup->contents[0]);
    buf_free(&lookup->contents[1]);
    free(lookup);
}

static void lookup_finish(struct lookup *lookup, const struct error *err) {
    struct account account = { 0 };
    struct error unresolved;
    if (!err && account_resolve(lookup->user, buf_text(&lookup->contents[0]),
                                buf_text(&lookup->contents[1]), &account, &unresolved) < 0)
        err = &unresolved;
    op_end(&lookup->op);
    lookup->done(lookup->owner, account, err);
    op_free(&lookup->op);
}

static void read_next(void *owner);

static void on_read(void *owner, const struct archive_content *content, const struct error *err) {
    struct lookup *lookup = owner;
    // Some Engines can read no file of some apps. For a number, only the default group is lost.
    bool can_do_without =
        err && (err->kind == ERR_NOT_FOUND ||
                (err->kind == ERR_UNAVAILABLE && text_is_made_of(lookup->user, TEXT_DIGITS)));
    if (err && !can_do_without) {
        lookup_finish(lookup, err);
        return;
    }
    if (content)
        buf_add_text(&lookup->contents[lookup->file], buf_text(content->bytes));
    lookup->file++;
    read_next(lookup);
}

static void on_stat(void *owner, const struct archive_stat *stat, const struct error *err) {
    struct lookup *lookup = owner;
    if (err)
        on_read(lookup, NULL, err);
    else
        archive_read(lookup->docker, &lookup->step, lookup->app_id,
                     stat->type == TAR_LINK ? stat->link_target : files[lookup->file], 1 << 20,
                     on_read, lookup);
}

static void read_next(void *owner) {
    struct lookup *lookup = owner;
    const char *group = group_of(lookup->user);
    bool needs_group = *group && !text_is_made_of(group, TEXT_DIGITS);
    bool needs_passwd =
        *lookup->user && (!*group || !text_is_made_of(lookup->user, TEXT_DIGITS ":"));
    if (lookup->file < (size_t)needs_passwd + needs_group)
        archive_stat(lookup->docker, &lookup->step, lookup->app_id, files[lookup->file], on_stat,
                     lookup);
    else
        lookup_finish(lookup, NULL);
}

void account_of_app(struct docker *docker, struct op **slot, const char *app_id, const char *user,
                    account_done *done, void *owner) {
    struct lookup *lookup = xalloc(sizeof *lookup);
    *lookup = (struct lookup){ .docker = docker,
                               .app_id = xstrdup(app_id),
                               .user = xstrdup(user),
                               .done = done,
                               .owner = owner };
    op_begin(&lookup->op, slot, lookup_free);
    timer_start(&lookup->step, 0, read_next, lookup);
}
