/// The smaller versions of a trained network, each made with the student's module 14.
#pragma once

#include "classifier.h"
#include "compression.h"

/// What the versions are made from. None of them changes it.
typedef struct {
    KnModule *model; ///< from mlp_new
    KnDataset *train;
} Original;

typedef struct {
    const char *name; ///< also that of its file
    KnModule *(*make)(Original original);
} Version;

enum { FLOAT32_VERSION, INT8_VERSION, VERSION_COUNT = 7 };

extern const Version versions[VERSION_COUNT];

/// The widths of a model from mlp_new, compressed or not.
KnShape widths_of(const KnModule *model);
