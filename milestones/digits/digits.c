// A 64-64-10 network reads 8×8 handwritten digits. digits_recipe.h has the recipe.
#include "digits_recipe.h"

int main(void) {
    return gate_on_accuracy(train_on_digits("digits"), DIGITS_ACCURACY);
}
