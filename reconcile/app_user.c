#include "reconcile/app_user.h"

#include "base/text.h"
#include "base/timer.h"
#include "docker/archive.h"
#include "docker/inspect.h"

static const char *const files[] = { "/etc/passwd", "/etc/group" };

struct user_lookup {
    struct op op;
    struct docker *docker;
    struct op *step;
    json_object *app;
    struct buf contents[COUNT(files)];
    size_t file;
    struct error unread; // why a file could not be read
    app_user_done *done;
    void *owner;
};

static void user_lookup_free(struct op *op) {
    struct user_lookup *lookup = CONTAINER_OF(op, struct user_lookup, op);
    op_cancel(&lookup->step);

    buf_free(&lookup->contents[0]);
    buf_free(&lookup->contents[1]);
    free(lookup);
}

static void user_lookup_finish(struct user_lookup *lookup) {
    struct app_user user;
    struct error unresolved;
    const struct error *err = NULL;
    if (account_resolve(lookup->app, buf_text(&lookup->contents[0]), buf_text(&lookup->contents[1]),
                        &user, &unresolved) < 0)
        err = lookup->unread.kind ? &lookup->unread : &unresolved;
    // A sandbox is made as its app starts, which is too soon to see whom that becomes.
    else if (!user.account.uid)
        account_find_promised(lookup->app, &user.account);
    op_end(&lookup->op);
    lookup->done(lookup->owner, &user, err);
    op_free(&lookup->op);
}

static void read_next(void *owner);

static void on_read(void *owner, const struct archive_content *content, const struct error *err) {
    struct user_lookup *lookup = owner;
    // Some Engines can read no file of some apps. For a number, only its groups are lost.
    if (err && err->kind != ERR_NOT_FOUND)
        lookup->unread = *err;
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
        archive_read(lookup->docker, &lookup->step, "", container_id(lookup->app),
                     stat->type == TAR_LINK ? stat->link_target : files[lookup->file], 1 << 20,
                     on_read, lookup);
}

static void read_next(void *owner) {
    struct user_lookup *lookup = owner;
    if (lookup->file < COUNT(files) && account_needs_files(lookup->app))
        archive_stat(lookup->docker, &lookup->step, "", container_id(lookup->app),
                     files[lookup->file], on_stat, lookup);
    else
        user_lookup_finish(lookup);
}

void app_user_start(struct docker *docker, struct op **slot, json_object *app, app_user_done *done,
                    void *owner) {
    struct user_lookup *lookup = xalloc(sizeof *lookup);
    *lookup = (struct user_lookup){ .docker = docker, .app = app, .done = done, .owner = owner };
    op_begin(&lookup->op, slot, user_lookup_free);
    timer_start(&lookup->step, 0, read_next, lookup);
}
