// Yours to write. pretrained.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "pretrained.h"

// Exercise: names

KnWeightSource kn_weight_source(KnModelFamily family, const char *path) {
    kn_todo("kn_weight_source");
}

// Exercise: check

bool kn_check_weights(KnModule *model, const KnModelFolder *folder, KnError *error) {
    kn_todo("kn_check_weights");
}

// Exercise: read

KnTensor *kn_read_weight(const KnModelFolder *folder, KnWeightSource source, KnError *error) {
    kn_todo("kn_read_weight");
}

// Exercise: load

KnModule *kn_from_pretrained(const KnModelFolder *folder, KnDType dtype, KnError *error) {
    kn_todo("kn_from_pretrained");
}
