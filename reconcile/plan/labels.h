// An app's labels, read into what its sandbox should be. Pure functions of a JSON object.
// Keys and values count in any case, with stray spaces or quotes.
#pragma once

#include "base/json.h"
#include "reconcile/plan/policy.h"

#define LABELS_LOCKED_USER "65534:65534"

#define LABELS_ONLY_THE_IMAGE                                                                  \
    "its image has the same label sandbox.enabled, and an image cannot opt itself in. To opt " \
    "this container in, name it in --include"

enum volumes { VOLUMES_RW, VOLUMES_RO, VOLUMES_NONE };
extern const char *const volumes_names[];

struct spec {
    char *image; // NULL for the toolbox
    int64_t memory, pids, disk;
    double cpus, timeout;
    enum volumes volumes;
    enum undo undo;
    bool no_network, locked, secrets, operate, is_vm;
    char *user;    // "app" or "uid:gid"
    char *runtime; // NULL for the Engine's
    char *check;   // a URL or host:port that shows the app to be ready, or "none"; or NULL
    struct strings env, capabilities, undo_skip;
};

struct label {
    const char *name;     // after "sandbox."
    const char *fallback; // as the manual shows it
    const char *help;
    setting_parser *parse;
    size_t offset;
    // The next two are asked when the label is set. A row that leaves them out is the strictest:
    // `locked` cannot have that label, and it needs `--allow NAME`.
    bool (*locked_may_have)(const struct spec *spec);
    void (*needs_allow)(const struct spec *spec, struct strings *items);
    // Whether an image may set it so, compared with `usual`. With NULL it never may.
    bool (*image_may_set)(const struct spec *spec, const struct spec *usual);
    const char *locked_default; // the value under `locked`, if the label is not set; or NULL
};
extern const struct label labels_table[]; // ends with a row that has no name

// What sandbox.enabled says, or `by_default` if it is not there. False for a `compose run` one-off.
bool labels_opt_in(json_object *labels, bool by_default);
// Whether sandbox.check is none, for a container whose other labels have not been read.
bool labels_refuse_requests(json_object *labels);

// Gives an object of those labels that begin with our prefix.
json_object *labels_pick_ours(json_object *labels);
// Removes each label that is also among `inherited` and that an image may not set.
void labels_drop_inherited(json_object *labels, json_object *inherited,
                           const struct policy *policy);
// Whether that has removed a sandbox.enabled.
bool labels_opt_in_by_image(json_object *labels);
void labels_drop_mark(json_object *labels); // by which that is known

// Fails, naming the label and the remedy, if a value is bad or not allowed.
// The caller frees the spec either way.
int labels_parse(json_object *labels, const struct policy *policy, struct spec *spec,
                 struct error *err);
// Holds a label that was set to `value` against the last columns of its row.
int label_check(const struct label *label, const char *value, const struct spec *spec,
                const struct policy *policy, struct error *err);
void spec_free(struct spec *spec);

// Describes keys that are not known, and a sandbox.enabled that is neither on nor off.
// The caller frees the text, which is NULL if there is nothing to say.
char *labels_find_typos(json_object *labels);
