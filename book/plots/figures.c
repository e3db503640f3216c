#include "figures.h"

#include "process.h"

const char *figure(const char *name) {
    return kn_scope_format("book/figures/%s.png", name);
}

int main(void) {
    // A plot does without gnuplot, but here that would leave the old figures to pass for new.
    int status =
        kn_run((KnCommand){.argv = KN_ARGV("gnuplot", "--version"), .output = "/dev/null"});
    kn_require(status == 0, "figures", "there is no gnuplot: run `make setup`");
    KnScope scope = kn_scope_open();
    kn_plot_enlarge_text(1.7); // to be read on a phone
    kn_manual_seed(0);
    draw();
    kn_scope_close(scope);
}
