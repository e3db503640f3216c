#include "pretend.h"

static const char *const kernels[] = {"zip", "map", "matmul", "map_backward", "fill"};

static KnProfileEvent draw_event(void) {
    KnProfileEvent event = {.kernel = kernels[draw_int(0, 4)]};
    event.start = draw_real(0, 100);
    event.seconds = draw_real(0, 1e-5);
    event.cost.flops = draw_int(0, 9) * 3000000000LL;
    event.cost.bytes = draw_int(0, 9) * 5000000000LL;
    event.shape = draw_shape(0, 3);
    return event;
}

EXAMPLE(table, "launches of one kernel share a row") {
    given("zip for 1 s, map for 2 s, then zip for 4 s, with its name at another address");
    use_fake_clock(0);
    KnProfiler *profiler = kn_profiler_new(10);
    expect_precise(profiler->origin, 1000);
    kn_profiler_record(profiler, (KnProfileEvent){"zip", 0, 1, .cost = {10, 100}});
    kn_profiler_record(profiler, (KnProfileEvent){"map", 1, 2, .cost = {20, 200}});
    kn_profiler_record(profiler, (KnProfileEvent){kn_scope_format("zip"), 3, 4, .cost = {40, 400}});
    suspect_number("names-compared-by-address", 3);
    expect_int(profiler->n_rows, 2);
    expect_text(profiler->rows[0].kernel, "zip");
    expect_text(profiler->rows[1].kernel, "map");
    expect_int(profiler->rows[0].calls, 2);
    expect_precise(profiler->rows[0].seconds, 5);
    expect_int(profiler->rows[0].cost.flops, 50);
    expect_int(profiler->rows[0].cost.bytes, 500);
    expect_int(profiler->total.calls, 3);
    expect_precise(profiler->total.seconds, 7);
    expect_int(profiler->total.cost.flops, 70);
    expect_int(profiler->total.cost.bytes, 700);
    expect(!profiler->total.kernel, "the total's kernel is not NULL");
}

EXAMPLE(table, "a long run fills the timeline, and then takes no more memory") {
    given("max_events = 3, and 10000 events");
    KnProfiler *profiler = kn_profiler_new(3);
    int64_t live_when_full = 0;
    for (int i = 0; i < 10000; i++) {
        kn_profiler_record(profiler, (KnProfileEvent){"zip", i, .seconds = 1});
        live_when_full = i == 2 ? live_bytes() : live_when_full;
    }
    expect_int(profiler->n_events, 3);
    expect_int(profiler->max_events, 3);
    suspect_number("totals-stop-with-timeline", 3);
    expect_int(profiler->total.calls, 10000);
    int64_t bytes_taken_once_full = live_bytes() - live_when_full;
    expect_int(bytes_taken_once_full, 0);
}

EXAMPLE(table, "there is a row for every kernel, however many") {
    given("300 kernels");
    KnProfiler *profiler = kn_profiler_new(0);
    for (int i = 0; i < 300; i++)
        kn_profiler_record(profiler, (KnProfileEvent){.kernel = kn_scope_format("k%d", i)});
    expect_int(profiler->n_rows, 300);
}

EXAMPLE(table, "a negative max_events fails") {
    expect_failure(kn_profiler_new(-3), "-3");
}

SEEDED(table, "each row sums its kernel's events, and the timeline has the first ones") {
    int max_events = draw_int(0, 12), count = draw_int(0, 20);
    given("max_events = %d, and %d events", max_events, count);
    KnProfiler *profiler = kn_profiler_new(max_events);
    KnProfileEvent events[20] = {0};
    for (int i = 0; i < count; i++)
        kn_profiler_record(profiler, events[i] = draw_event());
    expect_int(profiler->n_events, count < max_events ? count : max_events);
    for (int i = 0; i < profiler->n_events; i++) {
        expect_precise(profiler->events[i].start, events[i].start);
        expect_shape(profiler->events[i].shape, events[i].shape);
    }
    int64_t calls_in_rows = 0;
    for (int i = 0; i < profiler->n_rows; i++) {
        KnProfileRow row = profiler->rows[i];
        int64_t bytes = 0;
        for (int j = 0; j < count; j++)
            bytes += strcmp(events[j].kernel, row.kernel) ? 0 : events[j].cost.bytes;
        expect_int(row.cost.bytes, bytes);
        calls_in_rows += row.calls;
    }
    expect_int(calls_in_rows, count);
    emit_number("rows", profiler->n_rows);
}

static void launch_for(const char *kernel, double seconds) {
    pretend(LAUNCH(kernel, INPUT("x", counting(KN_SHAPE(5)))), seconds);
}

EXAMPLE(profiler, "an event has its launch's start, length, cost and shape") {
    given("made at 1000 s, started at 1001 s; a launch runs from 1003 s to 1003.5 s");
    given("its arguments are an int, a NULL tensor, a (2, 3) tensor and a (4) tensor");
    use_fake_clock(0);
    KnProfiler *profiler = kn_profiler_new(10);
    pass_time(1);
    kn_profiler_start(profiler);
    pass_time(2);
    pretend(LAUNCH("scale", VALUE("n", &(int){1}), OUTPUT("spare", NULL),
                   INPUT("x", counting(KN_SHAPE(2, 3))), INPUT("y", counting(KN_SHAPE(4)))),
            0.5);
    kn_profiler_stop(profiler);
    expect_int(profiler->n_events, 1);
    KnProfileEvent event = profiler->events[0];
    expect_text(event.kernel, "scale");
    suspect_number("start-not-from-origin", 1003);
    expect_precise(event.start, 3);
    expect_precise(event.seconds, 0.5);
    expect_int(event.cost.bytes, 40);
    expect_shape(event.shape, KN_SHAPE(2, 3));
}

static KnCost slow_formula(const KnLaunch *launch, KnCost usual) {
    (void)launch;
    pass_time(8);
    return (KnCost){99, usual.bytes};
}

EXAMPLE(profiler, "working out the cost is not timed") {
    given("a launch of 1 s, whose formula takes 8 s to say 99 FLOPs");
    use_fake_clock(0);
    kn_register_cost("sparse", slow_formula);
    KnProfiler *profiler = kn_profiler_new(10);
    kn_profiler_start(profiler);
    launch_for("sparse", 1);
    expect_int(profiler->total.cost.flops, 99);
    suspect_number("bookkeeping-timed", 9);
    expect_precise(profiler->total.seconds, 1);
}

EXAMPLE(profiler, "a profiler that is freed stops watching") {
    given("a profiler is started, its scope closes, and then a kernel is launched");
    hint("destructor-leaves-observer");
    KnScope scope = kn_scope_open();
    kn_profiler_start(kn_profiler_new(10));
    kn_scope_close(scope);
    launch_for("zip", 0);
}

EXAMPLE(profiler, "starting a profiler again does not stop another") {
    given("start A; start B; start B; then one launch");
    KnProfiler *a = kn_profiler_new(10), *b = kn_profiler_new(10);
    kn_profiler_start(a);
    kn_profiler_start(b);
    kn_profiler_start(b);
    launch_for("zip", 0);
    suspect_number("observer-overwritten", 0);
    expect_int(a->total.calls, 1);
    expect_int(b->total.calls, 1);
}

SEEDED(profiler, "each of two profilers records just what came while it was watching") {
    use_fake_clock(0);
    KnProfiler *profilers[] = {kn_profiler_new(2), kn_profiler_new(30)};
    bool watching[] = {false, false};
    double want[] = {0, 0};
    const char *story = "";
    for (int step = 1; step <= 2 + case_number() / 4; step++) {
        int which = draw_int(0, 1);
        watching[which] = draw_int(0, 3) > 0;
        story =
            kn_scope_format("%s %s %c;", story, watching[which] ? "start" : "stop", 'A' + which);
        forget_given();
        given("a launch of 1 s follows each of:%s", story);
        (watching[which] ? kn_profiler_start : kn_profiler_stop)(profilers[which]);
        pass_time(0.25);
        launch_for("zip", 1);
        for (int i = 0; i < 2; i++)
            want[i] += watching[i];
        double seconds_in_a = profilers[0]->total.seconds,
               seconds_in_b = profilers[1]->total.seconds;
        expect_precise(seconds_in_a, want[0]);
        expect_precise(seconds_in_b, want[1]);
    }
    emit_number("calls", (double)profilers[0]->total.calls);
}

// Room for a length that is worked out as an end less a start, a minute or two into a run.
#define MICROSECONDS ((Tolerance){1e-6, 1e-9})

static void expect_entry(json_t *entry, KnProfileEvent event) {
    const char *name, *ph, *shape;
    int pid, tid;
    double ts, dur;
    json_int_t flops, bytes;
    json_error_t error;
    int status =
        json_unpack_ex(entry, &error, 0, "{s:s, s:s, s:i, s:i, s:F, s:F, s:{s:s, s:I, s:I}}",
                       "name", &name, "ph", &ph, "pid", &pid, "tid", &tid, "ts", &ts, "dur", &dur,
                       "args", "shape", &shape, "flops", &flops, "bytes", &bytes);
    expect(status == 0, "an entry of traceEvents is not as in the header: %s", error.text);
    expect_text(name, event.kernel);
    expect_text(ph, "X");
    expect_int(pid, 1);
    expect_int(tid, 1);
    suspect_number("trace-in-seconds", event.start);
    expect_number_within(ts, event.start * 1e6, MICROSECONDS);
    expect_number_within(dur, event.seconds * 1e6, MICROSECONDS);
    expect_text(shape, kn_shape_text(event.shape).text);
    expect_int(flops, event.cost.flops);
    expect_int(bytes, event.cost.bytes);
}

static void expect_trace(json_t *trace, const KnProfiler *profiler) {
    json_t *entries;
    json_int_t launches, dropped;
    json_error_t error;
    int status = json_unpack_ex(trace, &error, 0, "{s:o, s:{s:I, s:I}}", "traceEvents", &entries,
                                "otherData", "launches", &launches, "dropped", &dropped);
    expect(status == 0, "the trace is not as in the header: %s", error.text);
    expect(json_is_array(entries), "traceEvents is not an array");
    expect_int((int64_t)json_array_size(entries), profiler->n_events);
    for (int i = 0; i < profiler->n_events; i++)
        expect_entry(json_array_get(entries, i), profiler->events[i]);
    expect_int(launches, profiler->total.calls);
    expect_int(dropped, profiler->total.calls - profiler->n_events);
}

static KnProfiler *one_product(void) {
    given("one matmul, which starts at 0.0000125 s and takes 0.00000325 s");
    KnProfiler *profiler = kn_profiler_new(5);
    kn_profiler_record(profiler, (KnProfileEvent){"matmul", 12.5e-6, 3.25e-6, .cost = {48, 104},
                                                  .shape = KN_SHAPE(2, 4)});
    return profiler;
}

EXAMPLE(trace, "an event becomes an entry, with its times in microseconds") {
    KnProfiler *profiler = one_product();
    json_set_alloc_funcs(kn_alloc, kn_free); // so that a value which is never let go is a leak
    json_t *trace = kn_chrome_trace(profiler);
    expect_trace(trace, profiler);
    hint("json-reference-kept");
    json_decref(trace);
}

EXAMPLE(trace, "the file holds the trace, and a bad path is returned as an error") {
    KnProfiler *profiler = one_product();
    given("and one zip, which starts at 61.2345678 s");
    kn_profiler_record(profiler, (KnProfileEvent){"zip", 61.2345678, .seconds = 1e-7});
    const char *path = scratch_path("trace.json"), *nowhere = scratch_path("missing/trace.json");
    KnError error = {""};
    expect_bool(kn_export_chrome_trace(profiler, path, &error), true);
    hint("file-is-not-the-trace");
    json_error_t why;
    json_t *trace = json_load_file(path, 0, &why);
    expect(trace, "the file is not JSON: %s", why.text);
    expect_trace(trace, profiler);
    json_decref(trace);
    hint(NULL);
    expect_bool(kn_export_chrome_trace(profiler, nowhere, &error), false);
    expect(strstr(error.message, "missing/trace.json"), "the error does not name the file");
    hint("json-text-not-freed");
}

EXAMPLE(trace, "what Jansson allocates does not go to kn_free") {
    KnProfiler *profiler = one_product();
    const char *path = scratch_path("trace.json");
    KnError error;
    hint("json-text-not-freed");
    int64_t live_before = live_bytes();
    kn_export_chrome_trace(profiler, path, &error);
    expect(live_bytes() >= live_before, "kn_free was given a block that is not from kn_alloc");
}

SEEDED(trace, "the trace has the timeline in order, and counts what was dropped") {
    int max_events = draw_int(0, 6), count = draw_int(0, 8);
    given("max_events = %d, and %d events", max_events, count);
    KnProfiler *profiler = kn_profiler_new(max_events);
    for (int i = 0; i < count; i++)
        kn_profiler_record(profiler, draw_event());
    json_t *trace = kn_chrome_trace(profiler);
    expect_trace(trace, profiler);
    emit_number("entries", (double)json_array_size(json_object_get(trace, "traceEvents")));
    json_decref(trace);
}
