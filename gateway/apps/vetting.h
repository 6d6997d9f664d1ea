// Finds out, for one container after another, whether it was its owner who opted it in, or only its
// image (reconcile/image_labels.h); and has history say which app it is.
#pragma once

#include "gateway/api/entry.h"
#include "gateway/history/history.h"
#include "reconcile/site.h"

struct vetting {
    // Set by the owner.
    const struct site *site;
    struct history *history;
    void (*passed)(struct vetting *vetting, json_object *entry);
    void (*drained)(struct vetting *vetting, const struct error *err); // with the last failure

    json_object *queue, *verdicts; // by ID: entries, and booleans
    json_object *inspected;
    struct op *step;
    struct error failure;
};

// Returns whether the entry's container has passed, and then adds its lineage. If that is not known
// yet, it is queued for the next vetting_resume.
bool vetting_admits(struct vetting *vetting, json_object *entry);
void vetting_resume(struct vetting *vetting);
bool vetting_has_queued(const struct vetting *vetting, const char *id);
bool vetting_is_idle(const struct vetting *vetting);
void vetting_forget(struct vetting *vetting, const char *id);
void vetting_close(struct vetting *vetting);
