/// Makes anyone's text safe to show, and measures it in terminal columns.
///
///     KnText name = kn_text(class_name, 12);
///     printf("%s%*s|", name.text, 12 - name.columns, "");
#pragma once

enum { KN_TEXT_SIZE = 512 };

typedef struct {
    char text[KN_TEXT_SIZE];
    int columns;
} KnText;

/// `text` as one line of valid UTF-8 in at most `columns` columns, ending in "…" if it was cut.
/// Line breaks and tabs become spaces; other control characters and stray bytes become '?'.
/// NULL counts as "".
KnText kn_text(const char *text, int columns);

/// Prints kn_text(text, columns) and then spaces, to fill exactly `columns`.
void kn_print_padded(const char *text, int columns);

/// The columns that the widest of `count` texts takes, at most `limit`. 0 if `texts` is NULL.
int kn_widest(const char *const *texts, int count, int limit);
