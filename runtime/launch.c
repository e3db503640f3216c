#include "launch.h"

#include "error.h"
#include "tensor.h" // for the struct's fields only: the runtime calls no module

KnDevice kn_launch_begin(const KnLaunch *launch) {
    const KnOperand *first = NULL;
    for (int i = 0; i < launch->n_operands; i++) {
        const KnOperand *operand = &launch->operands[i];
        if (!operand->tensor)
            continue;
        if (!first)
            first = operand;
        kn_require(operand->tensor->device == first->tensor->device, launch->kernel,
                   "%s is on device %s but %s is on %s", first->name,
                   kn_device_name(first->tensor->device), operand->name,
                   kn_device_name(operand->tensor->device));
    }
    kn_require(first, launch->kernel, "every tensor is NULL");
    kn_device_enter(first->tensor->device);
    return first->tensor->device;
}

void kn_launch_end(const KnLaunch *launch, KnDevice device) {
    kn_device_leave(device);
    for (int i = 0; i < launch->n_operands; i++)
        if (launch->operands[i].written && launch->operands[i].tensor)
            launch->operands[i].tensor->storage->version++;
}
