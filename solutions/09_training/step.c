#include "step.h"

// In a scope of its own, so that the backward pass can free the model's output.
static KnTensor *loss_of(KnModule *model, KnBatch batch, KnRecipe recipe) {
    KnScope scope = kn_scope_open();
    KnTensor *loss = recipe.loss ? recipe.loss(kn_forward(model, batch.x), batch.y)
                                 : recipe.batch_loss(model, batch, recipe.context);
    return kn_scope_return(scope, loss);
}

// Returns the batch's own loss, and adds `share` times its gradient.
static double backpropagate(KnModule *model, KnBatch batch, KnRecipe recipe, double share) {
    KnScope scope = kn_scope_open();
    KnTensor *loss = loss_of(model, batch, recipe);
    kn_backward_with(loss, kn_full_like(loss, share));
    double value = kn_item(loss); // after backward, so that a GPU has work while we wait
    kn_scope_close(scope);
    return value;
}

double kn_accumulate_gradients(KnModule *model, KnBatches batches, KnRecipe recipe) {
    kn_require(!recipe.loss != !recipe.batch_loss, "train_step",
               "the recipe needs one of loss and batch_loss, but has %s",
               recipe.loss ? "both" : "neither");
    int64_t total = 0;
    for (int i = 0; i < batches.count; i++)
        total += kn_count_targets(batches.at[i].y);
    double loss = 0;
    for (int i = 0; i < batches.count; i++) {
        int64_t count = kn_count_targets(batches.at[i].y);
        if (count == 0)
            continue;
        double share = (double)count / (double)total;
        loss += share * backpropagate(model, batches.at[i], recipe, share);
    }
    return loss;
}

static double clip_gradients(const KnOptimizer *optimizer, double max_norm) {
    KnTensor **parameters = kn_alloc(optimizer->n_slots * sizeof *parameters);
    for (int i = 0; i < optimizer->n_slots; i++)
        parameters[i] = optimizer->slots[i].parameter;
    double norm = kn_clip_grad_norm((KnTensors){optimizer->n_slots, parameters}, max_norm);
    kn_free(parameters);
    return norm;
}

KnStepResult kn_train_step(KnModule *model, KnOptimizer *optimizer, KnBatches batches,
                           KnRecipe recipe, int64_t step) {
    if (!model->training)
        kn_train(model, true);
    kn_zero_grad(optimizer);
    KnStepResult result = {.grad_norm = NAN};
    KnAccumulate *accumulate = recipe.accumulate ? recipe.accumulate : kn_accumulate_gradients;
    result.loss = accumulate(model, batches, recipe);
    result.diverged = !isfinite(result.loss);
    if (recipe.max_grad_norm != 0) {
        result.grad_norm = clip_gradients(optimizer, recipe.max_grad_norm);
        result.diverged |= !isfinite(result.grad_norm);
    }
    if (result.diverged)
        return result;
    kn_apply_schedule(optimizer, recipe.schedule, step);
    kn_step(optimizer);
    return result;
}
