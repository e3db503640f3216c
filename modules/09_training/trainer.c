// Yours to write. trainer.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "trainer.h"

// Exercise: trainer

int64_t kn_steps_per_epoch(const KnLoader *loader, int micro_batches) {
    kn_todo("kn_steps_per_epoch");
}

int kn_find_tensor(KnTensors list, const KnTensor *t) {
    kn_todo("kn_find_tensor");
}

KnTrainer *kn_trainer(KnTrainerOptions options) {
    kn_todo("kn_trainer");
}

// Exercise: advance

KnStepReport kn_advance(KnTrainer *trainer) {
    kn_todo("kn_advance");
}
