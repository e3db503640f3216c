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
    int (*prepare)(KnModule *fresh); ///< NULL, or gives it layers that kn_load_compressed cannot
} Version;

enum { FLOAT32_VERSION, INT8_VERSION, CORE_VERSIONS = 7, MOST_VERSIONS = 9 };

/// Those after the core's are made of stretch exercises.
extern const Version versions[MOST_VERSIONS];

/// The widths of a model from mlp_new, compressed or not.
KnShape widths_of(const KnModule *model);
