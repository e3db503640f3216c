#include "graph_picture.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/file.h"
#include "graph.h" // for the structs' fields only: the runtime calls no module
#include "process.h"

enum { DOT_SECONDS = 60, THE_REST = KN_MAX_DRAWN_NODES };

// The boxes so far, in the order found. Each is known by the edge that first led to it.
typedef struct {
    FILE *file;
    KnEdge boxes[KN_MAX_DRAWN_NODES];
    int count;
    bool is_cut;
} Picture;

static int box_for(Picture *picture, KnEdge edge) {
    for (int i = 0; i < picture->count; i++)
        if (picture->boxes[i].node == edge.node && picture->boxes[i].leaf == edge.leaf)
            return i;
    if (picture->count == KN_MAX_DRAWN_NODES) {
        picture->is_cut = true;
        return THE_REST;
    }
    picture->boxes[picture->count] = edge;
    return picture->count++;
}

// Inside a quoted label, where a backslash and an ampersand would start escapes.
static void write_name(FILE *file, const char *name) {
    for (const char *c = name ? name : "?"; *c; c++)
        if (*c == '&')
            fputs("&amp;", file);
        else
            fprintf(file, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c == '\n' ? ' ' : *c);
}

static size_t saved_bytes(const KnNode *node) {
    size_t bytes = 0;
    for (int i = 0; i < node->n_saved; i++)
        bytes += node->saved[i].tensor ? node->saved[i].tensor->storage->bytes : 0;
    return bytes;
}

static void write_op(Picture *picture, int box) {
    const KnNode *node = picture->boxes[box].node;
    fprintf(picture->file, "  n%d [label=\"", box);
    write_name(picture->file, node->name);
    fprintf(picture->file, "\\n%s", kn_shape_text(picture->boxes[box].shape).text);
    if (saved_bytes(node))
        fprintf(picture->file, "\\nkeeps %zu bytes", saved_bytes(node));
    fprintf(picture->file, "\"%s];\n", box == 0 ? " fillcolor=\"#c9ecc4\"" : "");
    for (int i = 0; i < node->n_inputs; i++)
        if (node->inputs[i].node || node->inputs[i].leaf)
            fprintf(picture->file, "  n%d -> n%d [label=\"%s\"];\n",
                    box_for(picture, node->inputs[i]), box,
                    node->n_inputs > 1 ? kn_scope_format(" %d", i) : "");
}

static void write_leaf(const Picture *picture, int box) {
    const KnTensor *leaf = picture->boxes[box].leaf;
    fprintf(picture->file, "  n%d [label=\"%s\\n%s\" shape=ellipse fillcolor=\"#cfe3f7\"];\n", box,
            leaf->requires_grad ? "leaf" : "needs no gradient", kn_shape_text(leaf->shape).text);
}

static void write_graph(Picture *picture, const KnTensor *root) {
    fputs("digraph {\n"
          "  graph [ranksep=0.25];\n"
          "  node [shape=box style=filled fillcolor=\"#f0f0f0\" fontname=Helvetica fontsize=11];\n"
          "  edge [fontname=Helvetica fontsize=9 arrowsize=0.7];\n",
          picture->file);
    box_for(picture, (KnEdge){root->node, root->node ? NULL : (KnTensor *)root, root->shape});
    for (int box = 0; box < picture->count; box++)
        if (picture->boxes[box].node)
            write_op(picture, box);
        else
            write_leaf(picture, box);
    if (picture->is_cut)
        fprintf(picture->file, "  n%d [label=\"the rest of the graph\" style=dashed];\n", THE_REST);
    fputs("}\n", picture->file);
}

static bool save_dot(const KnTensor *root, const char *path) {
    char *text = NULL;
    size_t size = 0;
    Picture *picture = kn_scope_alloc(sizeof *picture);
    *picture = (Picture){.file = open_memstream(&text, &size)};
    kn_require(picture->file, "draw_graph", "out of memory");
    write_graph(picture, root);
    fclose(picture->file);
    KnError error;
    bool saved = kn_make_folders(dirname(kn_scope_format("%s", path)), &error) &&
                 kn_write_file(path, text, size, &error);
    if (!saved)
        fprintf(stderr, "kindling: %s\n", error.message);
    free(text);
    return saved;
}

static void render(const char *dot, const char *svg) {
    remove(svg); // it shows some earlier graph
    int status = kn_run((KnCommand){.argv = KN_ARGV("dot", "-Tsvg", kn_scope_format("-o%s", svg)),
                                    .input = dot,
                                    .wall_seconds = DOT_SECONDS});
    if (status == 0)
        printf("The graph is in %s\n", svg);
    else
        printf("The graph is in %s, as text: %s\n", dot,
               status == KN_NOT_STARTED ? "for a picture, install the package graphviz"
                                        : "Graphviz could not draw it");
}

bool kn_draw_graph(const KnTensor *root, const char *stem) {
    KnScope scope = kn_scope_open();
    const char *dot = kn_scope_format("%s.dot", stem);
    bool saved = save_dot(root, dot);
    if (saved)
        render(dot, kn_scope_format("%s.svg", stem));
    kn_scope_close(scope);
    return saved;
}
