#include <stdlib.h>

#include "formats/file.h"
#include "graph.h"
#include "graph_picture.h"
#include "unit.h"

// `length` ops in a row on one leaf. Each takes the one before it twice.
static KnTensor *chain(const char *name, int length) {
    KnTensor *leaf = kn_scope_alloc(sizeof *leaf), *root = kn_scope_alloc(sizeof *root);
    *leaf = (KnTensor){.shape = KN_SHAPE(2, 3), .requires_grad = true};
    KnNode *nodes = kn_scope_alloc(length * sizeof *nodes);
    KnEdge *edges = kn_scope_alloc(2 * (size_t)length * sizeof *edges);
    for (int64_t i = 0; i < length; i++) {
        edges[2 * i] = edges[2 * i + 1] =
            (KnEdge){i ? &nodes[i - 1] : NULL, i ? NULL : leaf, leaf->shape};
        nodes[i] = (KnNode){.name = name, .n_inputs = 2, .inputs = &edges[2 * i]};
    }
    *root = (KnTensor){.shape = leaf->shape, .node = &nodes[length - 1]};
    return root;
}

static const char *drawn(const KnTensor *root) {
    setenv("PATH", "", true); // the text is the same without Graphviz
    ck_assert(kn_draw_graph(root, scratch_path("new folder/graph")));
    KnError error;
    return kn_read_file(scratch_path("new folder/graph.dot"), 1 << 20, &error)->data;
}

START_TEST(a_shared_input_is_one_box_with_two_edges) {
    const char *dot = drawn(chain("mul", 2));
    ck_assert_contains(dot, "n1 -> n0 [label=\" 0\"];\n  n1 -> n0 [label=\" 1\"]");
    ck_assert_contains(dot, "n2 [label=\"leaf\\n(2, 3)\"");
    ck_assert_ptr_null(strstr(dot, "n3"));
}
END_TEST

START_TEST(a_name_stays_text) {
    ck_assert_contains(drawn(chain("a\"b\\N&", 1)), "label=\"a\\\"b\\\\N&amp;\\n");
}
END_TEST

START_TEST(a_deep_graph_is_cut) {
    ck_assert_contains(drawn(chain("add", 200000)), "the rest of the graph");
}
END_TEST

START_TEST(a_bad_path_stops_nothing) {
    const char *stem = kn_scope_format("%s/graph", scratch_file("file", "", 0));
    ck_assert(!kn_draw_graph(chain("add", 1), stem));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_shared_input_is_one_box_with_two_edges);
    tcase_add_test(tests, a_name_stays_text);
    tcase_add_test(tests, a_deep_graph_is_cut);
    tcase_add_test(tests, a_bad_path_stops_nothing);
}
