#include "reconcile/plan/vm.h"

#include <inttypes.h>
#include <string.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/units.h"
#include "common/wire/vm.h"
#include "reconcile/plan/embedded.h"
#include "reconcile/plan/mounts.h"

// For QEMU's threads, probes and links. sandbox.pids counts in the guest.
enum { HOST_PIDS = 512 };

static void add_option(json_object *body, const char *option, const char *value) {
    auto_free char *word = xformat("%s%s", option, value);
    json_push_text(json_get(body, "Entrypoint"), word);
}

static void add_number(json_object *body, const char *option, int64_t value) {
    add_option(body, option, units_format_count(value).text);
}

static json_object *add_mount(json_object *mounts, const char *type, const char *source,
                              const char *target) {
    json_object *mount = json_push_object(mounts);
    json_set_text(mount, "Type", type);
    json_set_text(mount, "Source", source);
    json_set_text(mount, "Target", target);
    return mount;
}

// Between the mounts lies a read-only tmpfs. In the container's own layer, the guest could write
// past the size of its disk.
static void share_mounts(json_object *host) {
    json_object *mounts = json_new_array();
    json_set_bool(add_mount(mounts, "tmpfs", NULL, VM_PATH_SHARED), "ReadOnly", true);
    json_each (mount, json_get(host, "Mounts")) {
        const char *target = json_get_text(mount, "Target");
        if (text_is(target, PATH_APP_MARK) || mounts_is_network_file(target))
            json_push(mounts, json_object_get(mount));
        if (text_is(target, PATH_APP_MARK))
            continue;
        json_object *shared = json_push_object(mounts);
        json_copy_members(shared, mount);
        json_set_format(shared, "Target", VM_PATH_SHARED "%s", target);
    }
    json_set(host, "Mounts", mounts);
}

// A bind and not a device, since a create says when a bind's source is missing.
static void pass_kvm(json_object *host, const struct vm_kvm *kvm) {
    add_mount(json_get(host, "Mounts"), "bind", VM_PATH_KVM, VM_PATH_KVM);
    json_set_words(host, "DeviceCgroupRules", WORDS("c 10:232 rw"));
    if (kvm->group)
        json_push_text(json_ensure_array(host, "GroupAdd"), units_format_count(kvm->group).text);
}

void vm_adapt_outline(json_object *body, const struct spec *spec, double idle_limit,
                      const struct vm_kvm *kvm) {
    json_set_words(body, "Entrypoint", WORDS(PATH_RUNNER, VM_COMMAND));
    add_option(body, VM_OPTION_IMAGE, spec->image);
    add_number(body, VM_OPTION_MEMORY, spec->memory);
    add_number(body, VM_OPTION_CPUS, (int64_t)(spec->cpus + 0.999));
    add_number(body, VM_OPTION_DISK, spec->disk);
    add_number(body, VM_OPTION_PIDS, spec->pids);
    add_number(body, VM_OPTION_IDLE, (int64_t)(idle_limit + 0.999));
    add_number(body, VM_OPTION_LOCKED, spec->locked);
    add_number(body, VM_OPTION_NETWORK, !spec->no_network);
    add_number(body, VM_OPTION_KVM, kvm->is_allowed);
    json_object *host = json_get(body, "HostConfig");
    share_mounts(host);

    if (kvm->is_allowed && !kvm->is_missing)
        pass_kvm(host, kvm);
    json_set_int(host, "PidsLimit", HOST_PIDS);
    json_set_words(host, "CapAdd", NULL);
    json_set_words(host, "CapDrop", WORDS("ALL"));
}

// What the guest's root can do on the app's mounts, at most. A cover has no source of the app's.
static enum volumes find_access(json_object *host) {
    enum volumes access = VOLUMES_NONE;
    json_each (mount, json_get(host, "Mounts")) {
        const char *target = json_get_text(mount, "Target"),
                   *source = json_get_text(mount, "Source");
        if (source && !text_is(source, "/dev/null") && text_starts(target, VM_PATH_SHARED "/") &&
            !mounts_is_network_file(target + strlen(VM_PATH_SHARED)))
            access = MIN(access, json_get_bool(mount, "ReadOnly") ? VOLUMES_RO : VOLUMES_RW);
    }
    return access;
}

// The host passes its own variables on to the guest.
static void inherit_variables(json_object *body, json_object *image) {
    json_object *variables = json_new_array();
    json_push_text(variables, "HOME=/root");
    json_each (variable, json_get(json_get(image, "Config"), "Env"))
        json_push(variables, json_object_get(variable));
    json_each (variable, json_get(body, "Env"))
        json_push(variables, json_object_get(variable));
    json_set(body, "Env", variables);
}

void vm_adapt_request(json_object *body, const char *vm_image, json_object *image,
                      const struct app_user *user) {
    json_set_text(body, "Image", vm_image);
    inherit_variables(body, image);
    add_option(body, VM_OPTION_USER, json_get_text(body, "User"));
    for (size_t i = 0; i < user->group_count; i++)
        add_number(body, VM_OPTION_GROUP, user->groups[i]);
    if (user->account.uid)
        return;
    json_object *host = json_get(body, "HostConfig");
    enum volumes access = find_access(host);
    if (access == VOLUMES_NONE)
        json_set_text(body, "User", LABELS_LOCKED_USER);
    else
        json_set_words(host, "CapAdd",
                       access == VOLUMES_RO ? WORDS("DAC_OVERRIDE")
                                            : WORDS("DAC_OVERRIDE", "CHOWN", "FOWNER"));
}

static json_object *entrypoint_of(json_object *sandbox) {
    return json_get(json_get(sandbox, "Config"), "Entrypoint");
}

bool vm_is_hosted_by(json_object *sandbox) {
    return text_is(json_as_text(json_at(entrypoint_of(sandbox), 1)), VM_COMMAND);
}

const char *vm_option(json_object *sandbox, const char *option) {
    json_each (word, entrypoint_of(sandbox))
        if (text_starts(json_as_text(word), option))
            return json_as_text(word) + strlen(option);
    return NULL;
}

// Not a FROM with an argument, which would run the image's ONBUILD commands.
char *vm_dockerfile(json_object *image) {
    static const char placeholder[] = "--from=GUEST";
    auto_free char *text = xstrndup(embedded_vm, embedded_vm_size);
    const char *at = strstr(text, placeholder);
    return xformat("%.*s--from=%s%s", (int)(at - text), text, json_get_text_or(image, "Id", ""),
                   at + strlen(placeholder));
}

char *vm_image_name(const struct policy *policy, json_object *image) {
    auto_free char *dockerfile = vm_dockerfile(image);
    auto_free char *recipe = xformat("%s\n%s", policy->vm_base, dockerfile);
    return xformat("sidebox-vm:%.12s", crypto_sha256(recipe, strlen(recipe)).hex);
}
