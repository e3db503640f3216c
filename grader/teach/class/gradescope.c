// Gradescope's submission_metadata.yml, which Ruby writes, so that keys start with a colon:
//
//     submission_101:
//       :submitters:
//       - :name: Ann Lee
//         :sid: '20417'
//         :email: ann@example.edu
#include <yaml.h>

#include "class.h"
#include "formats/file.h"

enum { LARGEST_METADATA = 256 << 20 };

static const char *scalar_at(yaml_document_t *document, int index) {
    const yaml_node_t *node = yaml_document_get_node(document, index);
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

// The index of the value under `key`; or 0, which is no node's.
static int member_of(yaml_document_t *document, int mapping, const char *key) {
    const yaml_node_t *node = yaml_document_get_node(document, mapping);
    if (!node || node->type != YAML_MAPPING_NODE)
        return 0;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const char *found = scalar_at(document, pair->key);
        if (strcmp(found + (*found == ':'), key) == 0)
            return pair->value;
    }
    return 0;
}

static const char *field_of(yaml_document_t *document, int person, const char *key) {
    return shown(scalar_at(document, member_of(document, person, key)));
}

static json_t *people_in(yaml_document_t *document, int sequence) {
    json_t *people = json_array();
    const yaml_node_t *node = yaml_document_get_node(document, sequence);
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return people;
    for (const int *at = node->data.sequence.items.start; at < node->data.sequence.items.top; at++)
        json_array_append_new(people,
                              json_pack("{s:s, s:s, s:s}", "name", field_of(document, *at, "name"),
                                        "sid", field_of(document, *at, "sid"), "email",
                                        field_of(document, *at, "email")));
    return people;
}

static void load_document(const char *path, yaml_document_t *document) {
    KnError error;
    yaml_parser_t parser;
    const KnArray *file = kn_read_file(path, LARGEST_METADATA, &error);
    if (!file || !yaml_parser_initialize(&parser))
        die("submission_metadata.yml cannot be read, or is larger than 256 MB");
    yaml_parser_set_input_string(&parser, file->data, file->bytes);
    if (!yaml_parser_load(&parser, document))
        die("submission_metadata.yml: line %zu: %s. Export the submissions again.",
            parser.problem_mark.line + 1, parser.problem);
    yaml_parser_delete(&parser);
}

json_t *read_submitters(const char *path) {
    yaml_document_t document;
    load_document(path, &document);
    const yaml_node_t *root = yaml_document_get_root_node(&document);
    if (!root || root->type != YAML_MAPPING_NODE)
        die("submission_metadata.yml lists no submissions. Export the submissions again.");
    json_t *submitters = json_object();
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++)
        json_object_set_new(submitters, shown(scalar_at(&document, pair->key)),
                            people_in(&document, member_of(&document, pair->value, "submitters")));
    yaml_document_delete(&document);
    return submitters;
}
