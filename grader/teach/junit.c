#include "junit.h"

#include "../fields.h"
#include "../report.h"

// XML has no way to write most control characters, nor U+FFFE and U+FFFF.
static const char *escaped(const char *text) {
    static const char *const changes[][2] = {
        {"&", "&amp;"},   {"<", "&lt;"},         {">", "&gt;"},
        {"\"", "&quot;"}, {"\xef\xbf\xbe", "?"}, {"\xef\xbf\xbf", "?"},
    };
    text = printable(text, strlen(text));
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++)
        text = replaced(text, changes[i][0], changes[i][1]);
    return text;
}

static const char *escaped_in(const json_t *object, const char *key) {
    const char *text = text_in(object, key);
    return escaped(text ? text : "");
}

// A test's name is "07_optimizers: adam".
static const char *module_of(const json_t *test) {
    const char *name = escaped_in(test, "name");
    return prefix_of(name, strcspn(name, ":"));
}

typedef struct {
    Strings lines;
    int failures, skipped;
} Suite;

// What a case holds besides its name: nothing if it passed.
static const char *outcome_of(const json_t *test, Suite *suite) {
    const char *verdict = escaped_in(json_object_get(test, "extra_data"), "verdict");
    if (has_passed(test))
        return "";
    bool skipped = strcmp(verdict, "not run") == 0;
    const char *tag = skipped ? "skipped" : "failure";
    ++*(skipped ? &suite->skipped : &suite->failures);
    return kn_format("<%s message=\"%s\">%s</%s>", tag, verdict, escaped_in(test, "output"), tag);
}

static const char *suite_text(const json_t *tests, const char *module) {
    Suite suite = {0};
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        if (strcmp(module_of(test), module) == 0)
            push(&suite.lines,
                 kn_format("    <testcase classname=\"%s\" name=\"%s\">%s</testcase>\n", module,
                           escaped_in(test, "name") + strlen(module) + 2,
                           outcome_of(test, &suite)));
    }
    return kn_format("  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" "
                     "skipped=\"%d\">\n%s  </testsuite>\n",
                     module, suite.lines.count, suite.failures, suite.skipped,
                     join(suite.lines, ""));
}

static const char *error_text(const char *error) {
    return kn_format("  <testsuite name=\"marking\" tests=\"1\" failures=\"0\" errors=\"1\">\n"
                     "    <testcase classname=\"marking\" name=\"marking\">"
                     "<error message=\"%s\"/></testcase>\n  </testsuite>\n",
                     error);
}

const char *junit_text(const json_t *results) {
    const json_t *tests = json_object_get(results, "tests");
    const char *error = escaped_in(json_object_get(results, "extra_data"), "error");
    Strings modules = {0}, suites = {0};
    for (size_t i = 0; i < json_array_size(tests); i++)
        if (!has_item(modules, module_of(json_array_get(tests, i))))
            push(&modules, module_of(json_array_get(tests, i)));
    for (int i = 0; i < modules.count; i++)
        push(&suites, suite_text(tests, modules.at[i]));
    return kn_format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n%s</testsuites>\n",
                     *error ? error_text(error) : join(suites, ""));
}
