#include "row_code.h"

int *kn_row_passes(const KnIr *ir) {
    int *passes = kn_scope_alloc(ir->count * sizeof *passes);
    for (int v = 0; v < ir->count; v++)
        for (int k = 0; k < ir->at[v].n_args; k++) {
            int arg = ir->at[v].args[k], ready = passes[arg] + (ir->at[arg].kind == KN_IR_REDUCE);
            if (kn_ir_same_row_loop(ir, arg, v) && passes[v] < ready)
                passes[v] = ready;
        }
    return passes;
}

// Threads take the rows in blocks of about this many elements.
enum { BLOCK = KN_PARALLEL_ELEMENTS / 2 };

// What one row loop does with each value. It computes those from NARROW on.
typedef enum { UNUSED, LITERAL, LOADED, NARROW, WIDE, ROW_SUM, ROW_MAX, COLUMN_SUM } Role;

typedef struct {
    KnString *code;
    const KnIr *ir;
    KnShape frame;
    long long rows, n;
    Role *roles;
    const int *passes;
    int last_pass;
    bool *kept; // a wide value that waits for later passes in an array
} Loop;

static bool is_due(const Loop *loop, int v, int pass) {
    return loop->roles[v] >= NARROW && loop->passes[v] == pass;
}

static Role role_of(const KnInstruction *value) {
    bool is_wide = value->shape.size[value->shape.ndim - 1] > 1;
    if (value->kind != KN_IR_REDUCE)
        return is_wide ? WIDE : NARROW;
    if (is_wide)
        return COLUMN_SUM;
    return value->variant == KN_SUM ? ROW_SUM : ROW_MAX;
}

// `room` is the number of floats that may still be kept.
static void plan_arg(Loop *loop, int user, int arg, long long *room) {
    if (loop->roles[arg] == UNUSED)
        loop->roles[arg] = loop->ir->at[arg].kind == KN_IR_CONSTANT ? LITERAL : LOADED;
    bool waits = loop->roles[arg] == WIDE && loop->passes[arg] < loop->passes[user];
    if (waits && !loop->kept[arg] && loop->n <= *room) {
        loop->kept[arg] = true;
        *room -= loop->n;
    }
}

static Loop plan_loop(KnString *code, const KnIr *ir, int first) {
    Loop loop = {code,
                 ir,
                 ir->at[first].frame,
                 .roles = kn_scope_alloc(ir->count * sizeof(Role)),
                 .passes = kn_row_passes(ir),
                 .kept = kn_scope_alloc(ir->count * sizeof(bool))};
    loop.n = loop.frame.size[loop.frame.ndim - 1];
    loop.rows = kn_numel(loop.frame) / loop.n;
    long long room = KN_MOST_KEPT;
    for (int v = first; v < ir->count; v++) {
        if (!kn_ir_same_row_loop(ir, first, v))
            continue;
        loop.roles[v] = role_of(&ir->at[v]);
        loop.last_pass = loop.passes[v] > loop.last_pass ? loop.passes[v] : loop.last_pass;
        for (int k = 0; k < ir->at[v].n_args; k++)
            plan_arg(&loop, v, ir->at[v].args[k], &room);
    }
    return loop;
}

// v's stride in the dimension that is `back` before its last, under broadcasting.
static long long stride_from_end(const Loop *loop, int v, int back) {
    const KnInstruction *value = &loop->ir->at[v];
    int dim = value->shape.ndim - 1 - back;
    return dim >= 0 && value->shape.size[dim] > 1 ? value->strides[dim] : 0;
}

// Points at the start of the row, whose indices are the digits of `row` in the frame's sizes.
static void write_pointer(const Loop *loop, int v) {
    const char *type = loop->ir->at[v].dtype == KN_BOOL ? "unsigned char" : "float";
    kn_append(loop->code, "        %s *p%d = (%s *)data[%d]", type, v, type, v);
    long long below = 1;
    for (int back = 1; back < loop->frame.ndim; back++) {
        long long size = loop->frame.size[loop->frame.ndim - 1 - back];
        kn_append(loop->code, " + row / %lld %% %lld * %lld", below, size,
                  stride_from_end(loop, v, back));
        below *= size;
    }
    kn_append(loop->code, ";\n");
}

// Only what is wide has a j, so the same text serves inside a pass and between two.
static const char *element(const Loop *loop, int v) {
    long long step = stride_from_end(loop, v, 0);
    return step ? kn_scope_format("p%d[j * %lld]", v, step) : kn_scope_format("*p%d", v);
}

static const char *exactly(float x) {
    return kn_scope_format("from_bits(%#x)", (unsigned)(KnElement){.float32 = x}.int32);
}

static const char *operand(const Loop *loop, int v, int pass) {
    if (loop->roles[v] == LITERAL)
        return exactly(loop->ir->at[v].scalar);
    if (loop->roles[v] == LOADED)
        return element(loop, v);
    return kn_scope_format(loop->kept[v] && loop->passes[v] < pass ? "kept%d[j]" : "v%d", v);
}

static void write_store(const Loop *loop, int v, const char *indent) {
    if (loop->ir->at[v].stored)
        kn_append(loop->code, "%s%s = v%d;\n", indent, element(loop, v), v);
    if (loop->kept[v])
        kn_append(loop->code, "%skept%d[j] = v%d;\n", indent, v, v);
}

static void write_elementwise(const Loop *loop, int v, int pass, const char *indent) {
    const KnInstruction *value = &loop->ir->at[v];
    kn_append(loop->code, "%sfloat v%d = op_%s(", indent, v, kn_ir_name(value));
    for (int k = 0; k < value->n_args; k++)
        kn_append(loop->code, "%s%s", k > 0 ? ", " : "", operand(loop, value->args[k], pass));
    if (value->kind == KN_IR_MAP)
        kn_append(loop->code, ", %s", exactly(value->scalar));
    kn_append(loop->code, ");\n");
    if (is_due(loop, v, pass)) // otherwise it is being computed again
        write_store(loop, v, indent);
}

// What the `for` of a pass computes: all that is due, and the wide args that nobody kept for it.
static bool *work_of(const Loop *loop, int pass) {
    bool *work = kn_scope_alloc(loop->ir->count * sizeof *work);
    for (int v = loop->ir->count - 1; v >= 0; v--) {
        work[v] |= is_due(loop, v, pass) && loop->roles[v] != NARROW;
        for (int k = 0; work[v] && k < loop->ir->at[v].n_args; k++) {
            int arg = loop->ir->at[v].args[k];
            work[arg] |= loop->roles[arg] == WIDE && !loop->kept[arg];
        }
    }
    return work;
}

static void write_step(const Loop *loop, int v, int pass) {
    const char *x = operand(loop, loop->ir->at[v].args[0], pass);
    if (loop->roles[v] == WIDE)
        write_elementwise(loop, v, pass, "            ");
    else if (loop->roles[v] == ROW_SUM)
        kn_append(loop->code, "            sum%d += %s;\n", v, x);
    else if (loop->roles[v] == COLUMN_SUM)
        kn_append(loop->code, "            part%d[j] += %s;\n", v, x);
    else
        kn_append(loop->code, "            top%d = to_rank(%s) > top%d ? to_rank(%s) : top%d;\n", v,
                  x, v, x, v);
}

// Writes the narrow values and starts the row reductions. Returns the clauses for their pragma.
static const char *begin_pass(const Loop *loop, int pass) {
    KnString *clauses = kn_string_new();
    for (int v = 0; v < loop->ir->count; v++) {
        Role role = is_due(loop, v, pass) ? loop->roles[v] : UNUSED;
        if (role == NARROW) {
            write_elementwise(loop, v, pass, "        ");
        } else if (role == ROW_SUM) {
            kn_append(loop->code, "        double sum%d = 0;\n", v);
            kn_append(clauses, " reduction(+ : sum%d)", v);
        } else if (role == ROW_MAX) {
            kn_append(loop->code, "        int top%d = to_rank(-__builtin_inff());\n", v);
            kn_append(clauses, " reduction(max : top%d)", v);
        }
    }
    return clauses->text;
}

static void end_pass(const Loop *loop, int pass) {
    for (int v = 0; v < loop->ir->count; v++) {
        Role role = is_due(loop, v, pass) ? loop->roles[v] : UNUSED;
        if (role != ROW_SUM && role != ROW_MAX)
            continue;
        kn_append(loop->code, "        float v%d = %s%d);\n", v,
                  role == ROW_SUM ? "(float)(sum" : "from_rank(top", v);
        write_store(loop, v, "        ");
    }
}

static void write_pass(const Loop *loop, int pass) {
    const char *clauses = begin_pass(loop, pass);
    const bool *work = work_of(loop, pass);
    kn_append(loop->code, "        #pragma omp simd%s\n", clauses);
    kn_append(loop->code, "        for (long long j = 0; j < %lld; j++) {\n", loop->n);
    for (int v = 0; v < loop->ir->count; v++)
        if (work[v])
            write_step(loop, v, pass);
    kn_append(loop->code, "        }\n");
    end_pass(loop, pass);
}

static void write_row(const Loop *loop) {
    for (int v = 0; v < loop->ir->count; v++) {
        bool is_stored = loop->roles[v] >= NARROW && loop->ir->at[v].stored;
        if (loop->roles[v] == LOADED || is_stored)
            write_pointer(loop, v);
        if (loop->kept[v])
            kn_append(loop->code, "        _Alignas(64) float kept%d[%lld];\n", v, loop->n);
    }
    for (int pass = 0; pass <= loop->last_pass; pass++)
        write_pass(loop, pass);
}

// The lines that the column sums add around the rows. Each block of rows has totals of its own.
typedef struct {
    KnString *before_all, *before_block, *after_block, *after_all;
} Totals;

static Totals plan_totals(const Loop *loop) {
    Totals lines = {kn_string_new(), kn_string_new(), kn_string_new(), kn_string_new()};
    const char *each = kn_scope_format("for (long long j = 0; j < %lld; j++)", loop->n);
    for (int v = 0; v < loop->ir->count; v++) {
        if (loop->roles[v] != COLUMN_SUM)
            continue;
        kn_append(lines.before_all, "    double total%d[%lld] = {0};\n", v, loop->n);
        kn_append(lines.before_block, "      _Alignas(64) double part%d[%lld] = {0};\n", v,
                  loop->n);
        kn_append(lines.after_block, "        %s total%d[j] += part%d[j];\n", each, v, v);
        kn_append(lines.after_all, "    %s ((float *)data[%d])[j] = total%d[j];\n", each, v, v);
    }
    return lines;
}

// `ordered` has the blocks add to the totals in turn, so that no run rounds them differently.
static void write_blocks(const Loop *loop, Totals totals) {
    long long rows = loop->rows, block = (BLOCK + loop->n - 1) / loop->n;
    bool shared = kn_numel(loop->frame) >= KN_PARALLEL_ELEMENTS;
    bool ordered = shared && totals.after_block->length > 0;
    if (shared)
        kn_append(loop->code, "    #pragma omp parallel for%s\n",
                  ordered ? " ordered schedule(static, 1)" : "");
    kn_append(loop->code, "    for (long long start = 0; start < %lld; start += %lld) {\n%s", rows,
              block, totals.before_block->text);
    kn_append(loop->code,
              "      for (long long row = start; row < start + %lld && row < %lld; row++) {\n",
              block, rows);
    write_row(loop);
    kn_append(loop->code, "      }\n%s      {\n%s      }\n    }\n",
              ordered ? "      #pragma omp ordered\n" : "", totals.after_block->text);
}

void kn_generate_rows(KnString *code, const KnIr *ir) {
    for (int v = 0; v < ir->count; v++) {
        if (!kn_ir_starts_row_loop(ir, v))
            continue;
        KnScope scope = kn_scope_open();
        Loop loop = plan_loop(code, ir, v);
        Totals totals = plan_totals(&loop);
        kn_append(code, "void loop_%d(void *const *data) {\n%s", v, totals.before_all->text);
        write_blocks(&loop, totals);
        kn_append(code, "%s}\n", totals.after_all->text);
        kn_scope_close(scope);
    }
}
