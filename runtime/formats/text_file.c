#include "formats/text_file.h"

#include <jansson.h>

#include "formats/recognise.h"
#include "span.h"

static bool check_lines(const char *path, const char *text, KnError *error) {
    for (long long line = 1; *text; line++) {
        size_t size = strcspn(text, "\n");
        json_t *checked = json_stringn(text, size); // Jansson accepts nothing but UTF-8
        if (!checked)
            return kn_file_error(error, path, "line %lld is not UTF-8; save the file as UTF-8",
                                 line);
        json_decref(checked);
        text += size + (text[size] == '\n');
    }
    return true;
}

static bool check_not_binary(const char *path, KnByteSpan text, KnError *error) {
    if (kn_span_starts_with(text, kn_span("\xff\xfe")) ||
        kn_span_starts_with(text, kn_span("\xfe\xff")))
        return kn_file_error(error, path, "is UTF-16 text; save the file as UTF-8");
    if (!memchr(text.at, 0, text.size))
        return true;
    const char *kind = kn_recognise(text.at, text.size);
    return kn_file_error(error, path, "is not UTF-8 text: it is %s",
                         kind ? kind : "binary or UTF-16, since it holds zero bytes");
}

static void tidy(KnArray *file) {
    char *start = file->data, *to = start;
    for (const char *from = start + kn_byte_order_mark(kn_span(start)); *from; from++)
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    *to = '\0';
    file->bytes = to - start;
    file->shape.size[0] = to - start;
}

KnArray *kn_read_text_file(const char *path, int64_t limit, KnError *error) {
    KnScope scope = kn_scope_open();
    KnArray *file = kn_read_file(path, limit, error);
    if (!file || !check_not_binary(path, (KnByteSpan){file->data, (int64_t)file->bytes}, error))
        return kn_scope_return(scope, NULL);
    tidy(file);
    return kn_scope_return(scope, check_lines(path, file->data, error) ? file : NULL);
}
