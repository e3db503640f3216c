// Yours to write. row_code.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "row_code.h"

// Exercise: row_passes

int *kn_row_passes(const KnIr *ir) {
    kn_todo("kn_row_passes");
}

// Exercise: generate_rows

void kn_generate_rows(KnString *code, const KnIr *ir) {
    kn_todo("kn_generate_rows");
}
