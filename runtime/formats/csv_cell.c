#include "csv_cell.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/// Steps over `prefix`, if the text starts with it.
static bool skip(const char **text, const char *prefix) {
    size_t length = strlen(prefix);
    bool found = **text == *prefix && strncmp(*text, prefix, length) == 0;
    *text += found ? length : 0;
    return found;
}

static int read_sign(const char **text) {
    if (is_digit(**text) || skip(text, "+"))
        return 1;
    return skip(text, "-") || skip(text, "\u2212") ? -1 : 1;
}

/// The number digits * 10^exponent.
typedef struct {
    double digits;
    double exponent;
} Decimal;

/// Appends a run of digits to `number` and returns its length.
static int read_digits(const char **text, Decimal *number) {
    int count = 0;
    for (; is_digit(**text); ++*text, count++) {
        if (number->digits < 1e18)
            number->digits = 10 * number->digits + (**text - '0');
        else
            number->exponent++; // a double has no room for more
    }
    return count;
}

/// Reads "1234" or "1,234". Returns the length of the first group, or -1 after a bad group.
static int read_whole_part(const char **text, char mark, Decimal *number) {
    bool leading_zero = **text == '0';
    int count = read_digits(text, number);
    char between = **text;
    bool separates = between == (mark == '.' ? ',' : '.') || between == ' ' || between == '\'';
    if (!separates || leading_zero || count < 1 || count > 3)
        return count;
    while (**text == between) {
        ++*text;
        if (read_digits(text, number) != 3)
            return -1;
    }
    return count;
}

static bool read_exponent(const char **text, Decimal *number) {
    if (**text != 'e' && **text != 'E')
        return true;
    ++*text;
    int sign = read_sign(text);
    Decimal power = {0};
    int count = read_digits(text, &power);
    number->exponent += sign * power.digits;
    return count > 0;
}

static double value_of(Decimal number) {
    if (number.exponent == 0 || number.digits == 0)
        return number.digits;
    double scale = pow(10, fabs(number.exponent)); // exact up to 10^22, as 10^-1 is not
    return number.exponent < 0 ? number.digits / scale : number.digits * scale;
}

double kn_csv_number(const char *cell, char mark) {
    Decimal number = {0};
    int sign = read_sign(&cell);
    int whole = read_whole_part(&cell, mark, &number);
    int fraction = 0;
    if (*cell == mark) {
        cell++;
        fraction = read_digits(&cell, &number);
        number.exponent -= fraction;
    }
    if (whole < 0 || whole + fraction == 0 || !read_exponent(&cell, &number) || *cell)
        return NAN;
    return sign * value_of(number);
}

bool kn_csv_is_one_of(const char *cell, const char *const *words) {
    while (*words && strcasecmp(cell, *words) != 0)
        words++;
    return *words != NULL;
}

/// One number with a currency before it or a unit after it. Ranges, dates and "1st" are text.
static bool is_quantity(const char *cell) {
    static const char *const ordinals[] = {"st", "nd", "rd", "th", NULL};
    cell += strspn(cell, "$€£¥₹(+- ");
    const char *unit = cell + strspn(cell, DIGITS "., ");
    return is_digit(*cell) && !strpbrk(unit, DIGITS) && !kn_csv_is_one_of(unit, ordinals);
}

static CellKind kind_of_words(const char *cell) {
    static const char *const missing[] = {"",     "?",   "na",   "n/a", "#n/a",
                                          "<na>", "nan", "null", NULL};
    static const char *const dashes[] = {"-", "--", "\u2013", "\u2014", ".", "none", NULL};
    if (kn_csv_is_one_of(cell, missing))
        return CELL_MISSING;
    if (kn_csv_is_one_of(cell, dashes))
        return CELL_DASH;
    return is_quantity(cell) ? CELL_QUANTITY : CELL_TEXT;
}

CellKind kn_csv_kind(const char *cell) {
    double point = kn_csv_number(cell, '.'), comma = kn_csv_number(cell, ',');
    if (isnan(point))
        return isnan(comma) ? kind_of_words(cell) : CELL_COMMA;
    if (isnan(comma))
        return CELL_POINT;
    return point == comma ? CELL_PLAIN : CELL_EITHER;
}
