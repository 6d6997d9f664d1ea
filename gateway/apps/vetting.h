// Finds out, for one container after another, whether it was its owner who opted it in, or only its
// image (reconcile/image_labels.h).
#pragma once

#include "gateway/api/entry.h"
#include "reconcile/site.h"

struct vetting {
    // Set by the owner.
    const struct site *site;
    void (*passed)(struct vetting *vetting, json_object *entry);
    void (*drained)(struct vetting *vetting, const struct error *err); // with the last failure

    json_object *queue, *verdicts; // by ID: entries, and booleans
    json_object *inspected;
    struct op *step;
    struct error failure;
};

// Returns whether the entry's container has passed. If that is not known yet, it is queued.
bool vetting_admits(struct vetting *vetting, json_object *entry);
bool vetting_has_queued(const struct vetting *vetting, const char *id);
bool vetting_is_idle(const struct vetting *vetting);
void vetting_forget(struct vetting *vetting, const char *id);
void vetting_close(struct vetting *vetting);
