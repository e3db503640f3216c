// `make bench`. docs/performance.md has the method. With an argument, this is Kindling's worker.
#include <stdio.h>
#include <stdlib.h>

#include "catalogue.h"
#include "contest.h"
#include "milestone.h"
#include "process.h"
#include "report.h"
#include "subject.h"
#include "threads.h"

// Every worker inherits these.
static int set_threads(void) {
    int threads = (int)kn_option_number("THREADS", kn_get_num_threads(), 1, 1024);
    const char *count = kn_scope_format("%d", threads);
    setenv("OMP_NUM_THREADS", count, true);
    setenv("MKL_NUM_THREADS", count, true);
    setenv("OPENBLAS_NUM_THREADS", count, true);
    unsetenv("OPENBLAS_CORETYPE"); // OpenBLAS is at its best when it looks at the CPU itself
    unsetenv("OPENBLAS_L2_SIZE");
    if (device_option() == KN_CPU) // where a pool of compilers would stay awake on the cores
        setenv("TORCHINDUCTOR_COMPILE_THREADS", "1", true);
    return threads;
}

static void add_pythons(Contest *contest) {
    setenv("KINETO_LOG_LEVEL", "6", true); // PyTorch's profiler would announce each start and stop
    const char *made = "build/peers/openblas/bin/python,build/peers/mkl/bin/python";
    char *list = kn_scope_format("%s", kn_option("PEER_PYTHONS", made));
    for (char *python = strtok(list, ", "); python; python = strtok(NULL, ", ")) {
        kn_require(contest->n_pythons < MOST_PYTHONS, "PEER_PYTHONS", "give at most %d",
                   MOST_PYTHONS);
        kn_require(kn_run((KnCommand){.argv = KN_ARGV(python, "-c", "")}) == 0, "PEER_PYTHONS",
                   "%s does not run. `make bench-peers` installs PyTorch", python);
        contest->pythons[contest->n_pythons++] = python;
    }
    kn_require(contest->n_pythons > 0, "PEER_PYTHONS", "give at least one");
}

// After each workload, so that a run that is cut short keeps what it has measured.
static void save(const json_t *results) {
    const char *path = kn_option("JSON", NULL);
    if (!path)
        return;
    char *text = json_dumps(results, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    KnError error;
    if (!kn_write_file(path, text, strlen(text), &error))
        exit_with(&error);
    free(text);
}

static json_t *run_all(Contest *contest, json_t *workloads) {
    json_t *results = json_object(), *work;
    const char *name;
    json_object_foreach(workloads, name, work) {
        json_t *result = run_contest(contest, work);
        report(work, result);
        json_object_set(results, name, result);
        save(results);
        if (kn_option_number("BENCH_PROFILE", 0, 0, 1))
            profile_workload(contest, work, number_of(result, "ms"));
    }
    return results;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1) {
        serve();
        return EXIT_SUCCESS;
    }
    json_t *workloads = choose_workloads(kn_option("WORK", "train"));
    Contest contest = {.self = argv[0],
                       .rounds = (int)kn_option_number("ROUNDS", 15, 1, MOST_ROUNDS)};
    int threads = set_threads();
    if (kn_option_number("PEER", 0, 0, 1))
        add_pythons(&contest);
    printf("Threads: %d. Rounds: %d. Each time is the median over the rounds.\n", threads,
           contest.rounds);
    report_means(workloads, run_all(&contest, workloads));
    end_contest(&contest);
    return EXIT_SUCCESS;
}
