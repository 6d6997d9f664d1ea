#include "runner/journal/names.h"

#include "runner/journal/state.h"

enum { MAX_SEARCHED = 100000, MAX_DEPTH = 64 };

struct search {
    struct names *names;
    dev_t device;
    size_t root_length, searched, depth;
};

static int search_place(struct place *place, void *context, struct problem *problem) {
    struct search *search = context;
    if (++search->searched > MAX_SEARCHED ||
        search->names->found.count > 2 * (size_t)CHANGE_MAX_PATHS)
        return 1;
    if (place_is(place, S_IFREG) && place->status.st_nlink > 1) {
        struct change_entry *entry = manifest_add(&search->names->found, place->path);
        entry->root_length = search->root_length;
        entry->was.device = place->status.st_dev;
        entry->was.inode = place->status.st_ino;
    }
    if (!place_is(place, S_IFDIR) || place->status.st_dev != search->device ||
        search->depth == MAX_DEPTH)
        return 0;
    search->depth++;
    int result = place_each_reachable_child(place, search_place, search, problem);
    search->depth--;
    return result > 0;
}

static void search_root(struct names *names, const char *root) {
    struct change_entry *entry = manifest_add(&names->roots, root);
    auto_finder finder = FINDER_NONE;
    auto_place top = PLACE_NONE;
    struct problem ignored;
    entry->root_length = strlen(root);
    if (finder_find(&finder, entry, &top))
        search_place(&top, &(struct search){ names, top.status.st_dev, entry->root_length },
                     &ignored);
    manifest_sort(&names->roots);
}

size_t names_visit(struct names *names, const char *root, const struct stat *file,
                   void (*visit)(const struct place *name, void *context), void *context) {
    if (!manifest_find(&names->roots, root))
        search_root(names, root);
    auto_finder finder = FINDER_NONE;
    auto_place place = PLACE_NONE;
    size_t count = 0;
    for (size_t i = 0; i < names->found.count; i++) {
        const struct change_entry *name = names->found.entries[i];
        if (name->was.inode != file->st_ino || name->was.device != file->st_dev)
            continue;
        count++;
        if (finder_find(&finder, name, &place))
            visit(&place, context);
    }
    return count;
}

void names_free(struct names *names) {
    manifest_free(&names->found);
    manifest_free(&names->roots);
}
