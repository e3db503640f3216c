// The program behind `make grade`. It is the grader with the files of this folder added, which need
// libraries that a student does not.
#include <stdio.h>
#include <stdlib.h>

#include "../../cache.h"
#include "../../options.h"
#include "../warden.h"
#include "class.h"

static const char *needed_option(const char *name, const char *meaning) {
    const char *value = kn_option(name, NULL);
    if (!value)
        die("%s= is missing: it names %s. For example: make grade MODULE=07 "
            "SUBMISSIONS=submissions.zip OUT=out/07",
            name, meaning);
    return value;
}

// Everything that can be refused is read before the first submission is marked.
static bool grade_command(void) {
    Assignment assignment = read_assignment();
    const char *download = needed_option("SUBMISSIONS", "a folder or an archive of submissions");
    Class class = {.assignment = &assignment,
                   .out = needed_option("OUT", "a folder for the marks")};
    const char *title = kn_format("Kindling %s", assignment_name(&assignment));
    const char *roster = kn_option("ROSTER", NULL);
    class.roster = roster ? read_roster(roster, kn_option("COLUMN", title)) : NULL;
    find_submissions(&class, download);
    match_submissions(&class);
    claim_out(&class, download);
    mark_class(&class);
    write_out(&class);
    print_summary(&class);
    return count_with(&class, BROKE_DOWN) == 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "warden") == 0) // the sandbox runs whichever program made it
        return run_warden();
    setvbuf(stdout, NULL, _IOLBF, 0);
    expand_homes();
    prune_cache();
    return grade_command() ? EXIT_SUCCESS : EXIT_FAILURE;
}
