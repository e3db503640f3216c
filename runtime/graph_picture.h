/// A picture of the graph behind a tensor: each op with its result's shape and the bytes that it
/// has saved, and each leaf.
///
///     kn_draw_graph(loss, "out/graph");   // before kn_backward, which frees what was saved
#pragma once

#include <stdbool.h>

typedef struct KnTensor KnTensor;

/// Of a larger graph, this many nearest to the root are drawn, and a box stands for the rest.
enum { KN_MAX_DRAWN_NODES = 1000 };

/// Writes `stem`.dot and has Graphviz's dot turn it into `stem`.svg. It makes their folder, and a
/// line says where they went. It never stops a program: it returns whether it wrote the first
/// file, and says on stderr why not.
bool kn_draw_graph(const KnTensor *root, const char *stem);
