// `make update`: pulls a newer course past the student's files. Git tracks those as stubs, so a
// plain pull would stop at each one that has changed on both sides. The Makefile then runs
// `make stubs`, on the new grader and the new headers.
#include <signal.h>
#include <stdio.h>

#include "../cache.h"
#include "backup.h"
#include "loop.h"
#include "process.h"

// .gitattributes gives the student's files this merge driver, which keeps their side. It is for a
// student who commits their work.
#define PULL "git -c merge.mine.driver=true pull --quiet --no-rebase --no-edit"

static bool git_succeeds(const char *command) {
    return kn_run((KnCommand){.argv = split_words(command).at, .shares_input = true}) == 0;
}

// Only the working copy changes. It fails for a file that git does not track, which is in no way.
static void set_aside(const char *file) {
    run_tool(split_words(kn_format("git checkout --quiet -- modules/%s", file)));
}

static void outlive(int signal) {
    (void)signal;
}

bool update_command(void) {
    if (!file_exists(".git"))
        die("this copy did not come from git. Unpack the new one, copy your files into its "
            "modules/, and run make stubs there.");
    if (!git_succeeds("git fetch --quiet"))
        return false;
    if (run_tool(split_words("git diff --cached --quiet")))
        die("git has staged changes. Commit them, or unstage them with git reset, and try again.");
    Strings files = files_with_work("modules", all_modules());
    const char *backup = files.count ? back_up("modules", files) : NULL;
    if (backup)
        printf("A copy of your work is in %s\n", backup);
    signal(SIGINT, outlive); // so that the files come back even after Ctrl-C
    signal(SIGHUP, outlive);
    for (int i = 0; i < files.count; i++)
        set_aside(files.at[i]);
    bool pulled = git_succeeds(PULL);
    for (int i = 0; i < files.count; i++)
        copy_file(kn_format("%s/%s", backup, files.at[i]), kn_format("modules/%s", files.at[i]));
    puts(pulled ? "The course is up to date, and your files are as they were."
                : "Git could not pull, for the reason above. Your files are as they were.");
    return pulled;
}
