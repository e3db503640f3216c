/// Trains a model on a Task with the student's framework, and shows how it did.
#pragma once

#include "examples.h"
#include "milestone.h"
#include "training.h"

/// Flatten, then a linear layer from each width to the next, with ReLUs between them.
KnModule *mlp_new(KnShape widths);

/// The examples as they are, with their labels as int64.
KnDataset *dataset_of(Examples examples);

typedef struct {
    const char *name; ///< the milestone's
    Task task;
    KnModule *model;
    int64_t epochs; ///< unless EPOCHS says otherwise
    int64_t batch_size;
    double lr; ///< AdamW's, at the start of a cosine decay
} Classifier;

typedef struct {
    double accuracy;     ///< on the test set, in per cent
    bool memory_is_flat; ///< live memory did not grow from the first step to the last
} Result;

/// Trains, with a progress bar; draws the curves, the confusion matrix and some wrong guesses; and
/// leaves the last checkpoint as model.safetensors. If the same run was interrupted, it carries on.
Result run_classifier(Classifier classifier);

/// report_gate for a least accuracy and flat memory.
int gate_on_accuracy(Result result, double least);
