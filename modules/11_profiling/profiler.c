// Yours to write. profiler.h says what each function must do,
// and `make check MODULE=11` grades them.
#include "profiler.h"

// Exercise: table

KnProfiler *kn_profiler_new(int max_events) {
    kn_todo("kn_profiler_new");
}

void kn_profiler_record(KnProfiler *profiler, KnProfileEvent event) {
    kn_todo("kn_profiler_record");
}

// Exercise: profiler

void kn_profiler_start(KnProfiler *profiler) {
    kn_todo("kn_profiler_start");
}

void kn_profiler_stop(KnProfiler *profiler) {
    kn_todo("kn_profiler_stop");
}

// Exercise: trace

json_t *kn_chrome_trace(const KnProfiler *profiler) {
    kn_todo("kn_chrome_trace");
}

bool kn_export_chrome_trace(const KnProfiler *profiler, const char *path, KnError *error) {
    kn_todo("kn_export_chrome_trace");
}
