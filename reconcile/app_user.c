#include "reconcile/app_user.h"

#include "base/text.h"
#include "base/timer.h"
#include "docker/archive.h"

static const char *const files[] = { "/etc/passwd", "/etc/group" };

struct user_lookup {
    struct op op;
    struct docker *docker;
    struct op *step;
    char *app_id, *user;
    struct buf contents[COUNT(files)];
    size_t file;
    bool is_guess;
    app_user_done *done;
    void *owner;
};

static void user_lookup_free(struct op *op) {
    struct user_lookup *lookup = CONTAINER_OF(op, struct user_lookup, op);
    op_cancel(&lookup->step);
    free(lookup->app_id);
    free(lookup->user);
    buf_free(&lookup->contents[0]);
    buf_free(&lookup->contents[1]);
    free(lookup);
}

static void user_lookup_finish(struct user_lookup *lookup, const struct error *err) {
    struct account account = { 0 };
    struct error unresolved;
    if (!err && account_resolve(lookup->user, buf_text(&lookup->contents[0]),
                                buf_text(&lookup->contents[1]), &account, &unresolved) < 0)
        err = &unresolved;
    op_end(&lookup->op);
    lookup->done(lookup->owner, account, lookup->is_guess, err);
    op_free(&lookup->op);
}

static void read_next(void *owner);

static void on_read(void *owner, const struct archive_content *content, const struct error *err) {
    struct user_lookup *lookup = owner;
    // Some Engines can read no file of some apps. For a number, only the default group is lost.
    bool can_do_without =
        err && (err->kind == ERR_NOT_FOUND ||
                (err->kind == ERR_UNAVAILABLE && text_is_made_of(lookup->user, TEXT_DIGITS)));
    if (err && !can_do_without) {
        user_lookup_finish(lookup, err);
        return;
    }
    lookup->is_guess |= err && err->kind != ERR_NOT_FOUND;
    if (content)
        buf_add_text(&lookup->contents[lookup->file], buf_text(content->bytes));
    lookup->file++;
    read_next(lookup);
}

static void on_stat(void *owner, const struct archive_stat *stat, const struct error *err) {
    struct user_lookup *lookup = owner;
    if (err)
        on_read(lookup, NULL, err);
    else
        archive_read(lookup->docker, &lookup->step, "", lookup->app_id,
                     stat->type == TAR_LINK ? stat->link_target : files[lookup->file], 1 << 20,
                     on_read, lookup);
}

static void read_next(void *owner) {
    struct user_lookup *lookup = owner;
    const char *group = account_group_of(lookup->user);
    bool needs_group = *group && !text_is_made_of(group, TEXT_DIGITS);
    bool needs_passwd =
        *lookup->user && (!*group || !text_is_made_of(lookup->user, TEXT_DIGITS ":"));
    if (lookup->file < (size_t)needs_passwd + needs_group)
        archive_stat(lookup->docker, &lookup->step, "", lookup->app_id, files[lookup->file],
                     on_stat, lookup);
    else
        user_lookup_finish(lookup, NULL);
}

void app_user_start(struct docker *docker, struct op **slot, const char *app_id, const char *user,
                    app_user_done *done, void *owner) {
    struct user_lookup *lookup = xalloc(sizeof *lookup);
    *lookup = (struct user_lookup){ .docker = docker,
                                    .app_id = xstrdup(app_id),
                                    .user = xstrdup(user),
                                    .done = done,
                                    .owner = owner };
    op_begin(&lookup->op, slot, user_lookup_free);
    timer_start(&lookup->step, 0, read_next, lookup);
}
