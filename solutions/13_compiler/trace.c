#include "trace.h"

static KnTensor *view_of(const KnTensor *base, const KnInstruction *view) {
    KnTensor *t = kn_alias(base);
    t->shape = view->shape;
    t->offset += view->offset;
    memcpy(t->strides, view->strides, sizeof t->strides);
    return t;
}

KnTensor *kn_ir_evaluate(const KnInstruction *instruction, KnTensor *const *values,
                         KnDevice device) {
    if (instruction->kind == KN_IR_VIEW)
        return view_of(values[instruction->args[0]], instruction);
    KnTensor *out = kn_empty(instruction->shape, instruction->dtype, device), *x[3] = {0};
    for (int k = 0; k < instruction->n_args; k++)
        x[k] = values[instruction->args[k]];
    int op = instruction->variant;
    switch (instruction->kind) {
    case KN_IR_CONSTANT: kn_launch_fill(out, instruction->scalar); break;
    case KN_IR_MATMUL: kn_launch_matmul(out, x[0], x[1], false); break;
    case KN_IR_REDUCE: kn_launch_reduce(op, out, x[0]); break;
    case KN_IR_COPY: kn_launch_cast(out, x[0]); break;
    case KN_IR_MAP: kn_launch_map(op, out, x[0], instruction->scalar); break;
    case KN_IR_ZIP: kn_launch_zip(op, out, x[0], x[1]); break;
    case KN_IR_COMPARE: kn_launch_compare(op, out, x[0], x[1]); break;
    case KN_IR_WHERE: kn_launch_where(out, x[0], x[1], x[2]); break;
    case KN_IR_ACTIVATION: kn_launch_activation(op, out, x[0]); break;
    case KN_IR_ACTIVATION_BACKWARD: kn_launch_activation_backward(op, out, x[0], x[1]); break;
    default: kn_fail("evaluate", "an input has no value of its own");
    }
    return out;
}

void kn_interpret(const KnIr *ir, KnTensors inputs, KnTensor **outputs) {
    KnTensor **values = kn_scope_alloc(ir->count * sizeof *values);
    for (int v = 0; v < ir->count; v++)
        values[v] = ir->at[v].kind == KN_IR_INPUT
                        ? inputs.at[ir->at[v].variant]
                        : kn_ir_evaluate(&ir->at[v], values, inputs.at[0]->device);
    for (int i = 0; i < ir->n_outputs; i++)
        outputs[i] = ir->outputs[i] == KN_IR_NONE ? NULL : values[ir->outputs[i]];
}

KnTensor *kn_stand_in(const KnTensor *t) {
    int64_t span = 1;
    for (int d = 0; d < t->shape.ndim; d++)
        span += (t->shape.size[d] - 1) * t->strides[d];
    KnTensor *zeros = kn_full(KN_SHAPE(kn_numel(t->shape) ? span : 0), 0, t->dtype, t->device);
    zeros->shape = t->shape;
    memcpy(zeros->strides, t->strides, sizeof t->strides);
    return kn_set_requires_grad(zeros, kn_needs_grad(t));
}

// The value that a storage holds now. The storage is retained, so no other can get its address.
typedef struct Binding {
    KnStorage *storage;
    int value;
    struct Binding *next;
} Binding;

// Counted, so that it stops watching even if a failure unwinds its scope.
typedef struct {
    KnObject object;
    KnObserver observer;
    KnIr *ir;
    Binding *bindings;
} Tracer;

static void destroy_tracer(void *object) {
    Tracer *tracer = object;
    kn_remove_observer(&tracer->observer);
    for (Binding *binding = tracer->bindings, *next; binding; binding = next) {
        next = binding->next;
        kn_release(binding->storage);
        kn_free(binding);
    }
}

static Binding *binding_of(const Tracer *tracer, const KnTensor *t) {
    Binding *binding = tracer->bindings;
    while (binding && binding->storage != t->storage)
        binding = binding->next;
    return binding;
}

static void set_value(Tracer *tracer, const KnTensor *t, int value) {
    Binding *old = binding_of(tracer, t);
    if (old)
        old->value = value;
    else
        tracer->bindings =
            kn_memdup(&(Binding){kn_retain(t->storage), value, tracer->bindings}, sizeof(Binding));
}

static KnInstruction laid_out_like(const KnTensor *t, KnIrKind kind) {
    KnInstruction instruction = {kind, .dtype = t->dtype, .shape = t->shape, .offset = t->offset};
    memcpy(instruction.strides, t->strides, t->shape.ndim * sizeof *t->strides);
    return instruction;
}

static bool is_whole(const KnTensor *t, const KnInstruction *held) {
    bool whole = t->offset == 0 && kn_shape_equal(t->shape, held->shape);
    for (int d = 0; whole && d < t->shape.ndim; d++)
        whole = t->shape.size[d] == 1 || t->strides[d] == held->strides[d];
    return whole;
}

// Taking a view launches nothing, so a view is noticed only when something reads it.
static int value_of(Tracer *tracer, const KnTensor *t) {
    const Binding *binding = binding_of(tracer, t);
    kn_require(binding, "compile",
               "the function uses a tensor of shape %s that it did not compute: make it an input",
               kn_shape_text(t->shape).text);
    if (is_whole(t, &tracer->ir->at[binding->value]))
        return binding->value;
    KnInstruction view = laid_out_like(t, KN_IR_VIEW);
    view.args[view.n_args++] = binding->value;
    return kn_ir_add(tracer->ir, view);
}

static KnIrKind kind_of(const char *kernel) {
    static const struct {
        const char *kernel;
        KnIrKind kind;
    } kinds[] = {
        {"fill", KN_IR_CONSTANT},
        {"matmul", KN_IR_MATMUL},
        {"linear", KN_IR_MATMUL},
        {"reduce", KN_IR_REDUCE},
        {"copy", KN_IR_COPY},
        {"cast", KN_IR_COPY},
        {"map", KN_IR_MAP},
        {"zip", KN_IR_ZIP},
        {"compare", KN_IR_COMPARE},
        {"where", KN_IR_WHERE},
        {"activation", KN_IR_ACTIVATION},
        {"activation_backward", KN_IR_ACTIVATION_BACKWARD},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(kernel, kinds[i].kernel) == 0)
            return kinds[i].kind;
    kn_fail("compile", "the kernel %s cannot be compiled: call its op outside", kernel);
}

// A storage that is not in the table is the function's own only if nothing has written it yet.
static void check_write(const Tracer *tracer, const char *kernel, const KnTensor *out) {
    const Binding *old = binding_of(tracer, out);
    kn_require(old ? tracer->ir->at[old->value].kind != KN_IR_INPUT : out->storage->version == 0,
               "compile", "%s writes to a tensor that the function did not make", kernel);
    size_t bytes = kn_numel(out->shape) * kn_dtype_size(out->dtype);
    kn_require(kn_is_contiguous(out) && bytes == out->storage->bytes, "compile",
               "%s writes to part of a tensor, as cat and the gradient of a slice do", kernel);
}

static KnInstruction translate(Tracer *tracer, const KnLaunch *launch, KnIrKind kind) {
    const KnTensor *out = kn_tensor_argument(launch, "out");
    KnInstruction made = {kind, .dtype = out->dtype, .shape = out->shape};
    for (int i = 0; i < launch->n_arguments; i++)
        if (launch->arguments[i].tensor && !launch->arguments[i].written)
            made.args[made.n_args++] = value_of(tracer, launch->arguments[i].tensor);
    if (launch->arguments[0].value) // a kernel's enum comes first
        made.variant = *(const int *)launch->arguments[0].value;
    if (kind == KN_IR_MAP)
        made.scalar = *(const float *)kn_value_argument(launch, "scalar");
    if (kind == KN_IR_CONSTANT) {
        double value = *(const double *)kn_value_argument(launch, "value");
        made.scalar = (float)(out->dtype == KN_BOOL ? value != 0 : value) + 0.0F; // -0 + 0 is 0
    }
    return made;
}

// Values never change, so a copy of a row-major one that the program made can be that one itself.
static int add_unless_copy(KnIr *ir, KnInstruction made) {
    const KnInstruction *source = made.kind == KN_IR_COPY ? &ir->at[made.args[0]] : NULL;
    bool needless = source && source->kind > KN_IR_VIEW && source->dtype == made.dtype;
    return needless ? made.args[0] : kn_ir_add(ir, made);
}

// The value of t + `value`, where both have t's shape.
static int add_sum(Tracer *tracer, const KnTensor *t, int value) {
    KnInstruction sum = {KN_IR_ZIP, KN_ADD, 2, {value_of(tracer, t), value}, .shape = t->shape};
    return kn_ir_add(tracer->ir, sum);
}

// Taken apart, its bias can be fused with whatever follows.
static int add_linear(Tracer *tracer, const KnLaunch *launch, KnShape shape) {
    KnScope scope = kn_scope_open();
    const KnTensor *weight = kn_tensor_argument(launch, "weight");
    const KnTensor *bias = kn_tensor_argument(launch, "bias");
    int x = value_of(tracer, kn_tensor_argument(launch, "x"));
    int turned = value_of(tracer, kn_raw_transpose(weight, 0, 1));
    int value =
        kn_ir_add(tracer->ir, (KnInstruction){KN_IR_MATMUL, 0, 2, {x, turned}, .shape = shape});
    if (bias)
        value = add_sum(tracer, kn_raw_expand(bias, shape), value);
    kn_scope_close(scope);
    return value;
}

static void on_launch(void *context, const KnLaunch *launch) {
    Tracer *tracer = context;
    KnIrKind kind = kind_of(launch->kernel);
    const KnTensor *out = kn_tensor_argument(launch, "out");
    check_write(tracer, launch->kernel, out);
    if (strcmp(launch->kernel, "linear") == 0) {
        set_value(tracer, out, add_linear(tracer, launch, out->shape));
        return;
    }
    int value = add_unless_copy(tracer->ir, translate(tracer, launch, kind));
    if (kind == KN_IR_MATMUL && *(const bool *)kn_value_argument(launch, "accumulate"))
        value = add_sum(tracer, out, value);
    set_value(tracer, out, value);
}

// Returns the stand-ins, and watches every launch from then on.
static KnTensors begin_trace(Tracer *tracer, KnTensors inputs) {
    KnTensor **stand_ins = kn_scope_alloc(inputs.count * sizeof *stand_ins);
    for (int i = 0; i < inputs.count; i++) {
        stand_ins[i] = kn_stand_in(inputs.at[i]);
        KnInstruction input = laid_out_like(stand_ins[i], KN_IR_INPUT);
        input.variant = i;
        set_value(tracer, stand_ins[i], kn_ir_add(tracer->ir, input));
    }
    tracer->observer = (KnObserver){.before = on_launch, .context = tracer};
    kn_add_observer(&tracer->observer);
    return (KnTensors){inputs.count, stand_ins};
}

// Runs `body`, which adds the outputs, under a tracer.
static KnIr *trace(void (*body)(Tracer *, KnTensors, void *), KnTensors inputs, void *call) {
    KnScope outer = kn_scope_open();
    Tracer *tracer = kn_object_new(sizeof *tracer, destroy_tracer);
    tracer->ir = kn_ir_new();
    KnRandom random = kn_get_rng_state();
    int64_t copies = kn_device_copies();
    KnScope inner = kn_scope_open();
    body(tracer, begin_trace(tracer, inputs), call);
    kn_scope_close(inner);
    kn_require(kn_device_copies() == copies, "compile",
               "the function calls kn_item, kn_at or kn_tensor, which a trace cannot repeat");
    kn_require(kn_get_rng_state().offset == random.offset, "compile",
               "the function draws random numbers: draw them outside, and make them an input");
    for (const Binding *binding = tracer->bindings; binding; binding = binding->next)
        kn_require(kn_references(binding->storage) == 1, "compile",
                   "the function writes to a tensor that outlives it, or keeps one");
    return kn_scope_return(outer, tracer->ir);
}

typedef struct {
    KnFunction *f;
    void *context;
    bool differentiable;
} Call;

static void forward_body(Tracer *tracer, KnTensors inputs, void *context) {
    Call *call = context;
    const KnTensor *result = call->f(inputs, call->context);
    call->differentiable = result->requires_grad;
    kn_ir_output(tracer->ir, value_of(tracer, result));
}

KnIr *kn_trace(KnFunction *f, KnTensors inputs, void *context, bool *differentiable) {
    Call call = {f, .context = context};
    KnIr *ir = trace(forward_body, inputs, &call);
    if (differentiable)
        *differentiable = call.differentiable;
    return ir;
}

static void backward_body(Tracer *tracer, KnTensors inputs, void *context) {
    const Call *call = context;
    KnTensor *grad = inputs.at[--inputs.count];
    kn_backward_with(call->f(inputs, call->context), grad);
    for (int i = 0; i < inputs.count; i++) {
        const KnTensor *found = inputs.at[i]->grad;
        kn_ir_output(tracer->ir, found ? value_of(tracer, found) : KN_IR_NONE);
    }
}

KnIr *kn_trace_backward(KnFunction *f, KnTensors inputs, void *context) {
    return trace(backward_body, inputs, &(Call){f, .context = context});
}
