// Reads what a machine's host says of its guest (common/wire/vm.h), running or not. None of it is
// trusted.
#pragma once

#include "docker/client.h"

// The texts are printable, and NULL where there is nothing to say.
struct vm_report {
    bool has_booted;
    const char *accelerator, *why_no_kvm;
    const char *failure, *console; // of the run that has ended
};

// A report that cannot be read is empty. It is lent.
typedef void vm_report_done(void *owner, const struct vm_report *report);

void vm_report_read(struct docker *docker, struct op **slot, json_object *sandbox,
                    vm_report_done *done, void *owner);
