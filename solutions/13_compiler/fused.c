#include "fused.h"

void kn_optimize_fused(KnIr *ir, FILE *log) {
    kn_optimize(ir, NULL);
    kn_bypass_broadcasts(ir);
    kn_remove_dead(ir);
    kn_fuse_rows(ir);
    kn_plan_buffers(ir);
    if (!log)
        return;
    KnScope scope = kn_scope_open();
    KnString *code = kn_string_new();
    kn_generate_c(code, ir);
    kn_generate_rows(code, ir);
    fprintf(log, "== fused and planned\n%s\n\n== C\n%s\n", kn_ir_text(ir)->text, code->text);
    kn_scope_close(scope);
}

static void *load_row_loops(const KnIr *ir) {
    KnError error;
    KnString *source = kn_string_new();
    kn_ir_prelude(source);
    kn_generate_rows(source, ir);
    void *library = kn_jit_load(source->text, &error);
    kn_require(library, "compile_fused", "%s", error.message);
    return library;
}

KnProgram *kn_build_fused(KnIr *ir) {
    KnScope scope = kn_scope_open();
    KnProgram *program = kn_build(ir);
    void *library = NULL;
    for (int v = 0; v < ir->count; v++)
        if (kn_ir_starts_row_loop(ir, v)) {
            library = library ? library : load_row_loops(ir);
            program->loops[v] = (KnLoop *)kn_jit_function(library, kn_scope_format("loop_%d", v));
        }
    return kn_scope_return(scope, program);
}

KnCompiled *kn_compile_fused(KnFunction *f, void *context) {
    KnCompiled *compiled = kn_compile(f, context);
    compiled->optimize = kn_optimize_fused;
    compiled->build = kn_build_fused;
    compiled->run = kn_run_planned;
    return compiled;
}
