// The container of a sandbox with sandbox.isolation=vm, which only hosts the guest
// (common/wire/vm.h). Pure.
#pragma once

#include "reconcile/plan/account.h"
#include "reconcile/plan/labels.h"

struct vm_kvm {
    bool is_allowed, is_missing;
    int64_t group;
};

// Turns the create request for a plain sandbox into that for a machine's host.
void vm_adapt_outline(json_object *body, const struct spec *spec, double idle_limit,
                      const struct vm_kvm *kvm);

// Completes it with what is known only at a create. `image` is the guest's, inspected, and `user`
// is the guest's too: the container gets no more than its mounts need.
void vm_adapt_request(json_object *body, const char *vm_image, json_object *image,
                      const struct app_user *user);

// These take an inspected sandbox, or NULL. The second lends the option's value, or NULL.
bool vm_is_hosted_by(json_object *sandbox);
const char *vm_option(json_object *sandbox, const char *option);

// The name of the VM image whose guest is this inspected image. The caller frees it.
char *vm_image_name(const struct policy *policy, json_object *image);
// Likewise, its Dockerfile.
char *vm_dockerfile(json_object *image);
