#include "tests/property/tree.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/file.h"
#include "base/text.h"

#define ATTRIBUTE "user.note"

static uint64_t state;

void chance_seed(uint64_t seed) {
    state = seed;
}

unsigned chance(unsigned choices) {
    state = state * UINT64_C(6364136223846793005) + 1;
    return (unsigned)(state >> 33) % choices;
}

static const char *random_name(void) {
    return WORDS("a", "b", "c d", "é")[chance(4)];
}

// Goes down through folders only, so its own folder always exists.
static void random_place(const char *top, struct place *place) {
    auto_place folder = PLACE_NONE;
    struct problem problem;
    if (place_resolve(place, &(struct place_request){ top, .is_local = true }, &problem) < 0)
        abort();
    do {
        place_close(&folder);
        folder = *place;
        *place = PLACE_NONE;
        if (place_child(place, &folder, random_name()) < 0)
            abort();
    } while (place_is(place, S_IFDIR) && chance(3));
}

typedef void edit(struct journal *journal, struct place *one, struct place *other);

static void write_file(struct journal *journal, struct place *one, struct place *other) {
    static char content[20000];
    size_t length = (size_t[]){ 0, 1, 9, 9, 5000, sizeof content }[chance(6)];
    int flags = (int[]){ O_TRUNC, O_APPEND, 0 }[chance(3)];
    memset(content, 'a' + (int)chance(26), length);
    if ((one->file >= 0 && !place_is(one, S_IFREG)) ||
        journal_note(journal, one, TOUCH_CONTENT) < 0)
        return;
    auto_fd fd = open(one->path, O_WRONLY | O_CREAT | flags, 0644);
    descriptor_write(fd, content, length);
}

static void make_folder(struct journal *journal, struct place *one, struct place *other) {
    if (journal_note(journal, one, TOUCH_CREATE) == 0)
        mkdir(one->path, 0755);
}

static void make_special(struct journal *journal, struct place *one, struct place *other) {
    if (journal_note(journal, one, TOUCH_CREATE) == 0)
        (void)!(chance(4) ? symlink(other->name, one->path) : mkfifo(one->path, 0600));
}

static void make_twin(struct journal *journal, struct place *one, struct place *other) {
    if (place_is(one, S_IFREG) && journal_note(journal, one, TOUCH_NAME) == 0 &&
        journal_note(journal, other, TOUCH_CREATE) == 0)
        (void)!link(one->path, other->path);
}

static int remove_one(struct place *place, void *journal, struct problem *problem) {
    if (place_is(place, S_IFDIR))
        place_each_child(place, remove_one, journal, problem);
    if (place->file >= 0 && journal_note(journal, place, TOUCH_NAME) == 0)
        remove(place->path);
    return 0;
}

static void remove_all(struct journal *journal, struct place *one, struct place *other) {
    remove_one(one, journal, &(struct problem){ 0 });
}

static void move(struct journal *journal, struct place *one, struct place *other) {
    if (journal_note_move(journal, one, other) == 0)
        rename(one->path, other->path);
}

static void exchange(struct journal *journal, struct place *one, struct place *other) {
    if (journal_note_exchange(journal, one, other) == 0)
        renameat2(AT_FDCWD, one->path, AT_FDCWD, other->path, RENAME_EXCHANGE);
}

static void set_status(struct journal *journal, struct place *one, struct place *other) {
    if (one->file < 0 || journal_note(journal, one, TOUCH_STATUS) < 0)
        return;
    if (place_is(one, S_IFLNK) || chance(2))
        (void)!lchown(one->path, chance(3), chance(3));
    else
        chmod(one->path, (mode_t[]){ 0600, 0755, 04755, 02775, 0444 }[chance(5)]);
}

static void set_attribute(struct journal *journal, struct place *one, struct place *other) {
    if (!(place_is(one, S_IFREG) || place_is(one, S_IFDIR)) ||
        journal_note(journal, one, TOUCH_STATUS) < 0)
        return;
    if (chance(3))
        setxattr(one->path, ATTRIBUTE, other->name, strlen(other->name), 0);
    else
        removexattr(one->path, ATTRIBUTE);
}

void tree_edit(const char *top, struct journal *journal) {
    static edit *const edits[] = { write_file,   write_file, write_file,   make_folder, make_folder,
                                   make_special, make_twin,  remove_all,   move,        move,
                                   exchange,     set_status, set_attribute };
    auto_place one = PLACE_NONE;
    auto_place other = PLACE_NONE;
    random_place(top, &one);
    random_place(top, &other);
    edits[chance(COUNT(edits))](journal, &one, &other);
}

static void describe(const char *path, struct buf *out);

static void describe_children(const char *path, struct buf *out) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    assert(count >= 0);
    for (int i = 0; i < count; i++) {
        auto_free char *child = xformat("%s/%s", path, entries[i]->d_name);
        if (!text_is_one_of(entries[i]->d_name, WORDS(".", "..")))
            describe(child, out);
        free(entries[i]);
    }
    free(entries);
}

static void describe(const char *path, struct buf *out) {
    struct stat status;
    char target[PATH_MAX] = "";
    auto_buf content = { 0 };
    struct error err;
    if (lstat(path, &status) < 0 ||
        (S_ISREG(status.st_mode) && file_read(path, 1 << 24, &content, &err) < 0))
        abort();
    (void)!readlink(path, target, sizeof target - 1);
    char attribute[16] = "";
    lgetxattr(path, ATTRIBUTE, attribute, sizeof attribute - 1);
    buf_format(out, "%s [%s] %o %u:%u %s %.8s %d\n", path, attribute, status.st_mode, status.st_uid,
               status.st_gid, target, crypto_sha256(buf_text(&content), content.length).hex,
               S_ISREG(status.st_mode) ? (int)status.st_nlink : 0);
    if (S_ISDIR(status.st_mode))
        describe_children(path, out);
}

char *tree_describe(const char *top) {
    struct buf out = { 0 };
    describe(top, &out);
    return buf_take(&out);
}
