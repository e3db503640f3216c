#include "profiler.h"

#include <stdlib.h>

static void destroy_profiler(void *object) {
    KnProfiler *profiler = object;
    kn_remove_observer(&profiler->observer);
    kn_free(profiler->rows);
    kn_free(profiler->events);
}

KnProfiler *kn_profiler_new(int max_events) {
    kn_require(max_events >= 0, "profiler_new", "max_events is %d, expected 0 or more", max_events);
    KnProfiler *profiler = kn_object_new(sizeof *profiler, destroy_profiler);
    // All at once, so that no copy of a growing array falls in the time being measured.
    profiler->events = kn_alloc(max_events * sizeof *profiler->events);
    profiler->max_events = max_events;
    profiler->origin = kn_now();
    return profiler;
}

static KnProfileRow *row_for(KnProfiler *profiler, const char *kernel) {
    for (int i = 0; i < profiler->n_rows; i++)
        if (strcmp(profiler->rows[i].kernel, kernel) == 0)
            return &profiler->rows[i];
    profiler->rows = kn_realloc(profiler->rows, (profiler->n_rows + 1) * sizeof *profiler->rows);
    profiler->rows[profiler->n_rows] = (KnProfileRow){.kernel = kernel};
    return &profiler->rows[profiler->n_rows++];
}

static void add_event(KnProfileRow *row, const KnProfileEvent *event) {
    row->calls++;
    row->seconds += event->seconds;
    row->cost.flops += event->cost.flops;
    row->cost.bytes += event->cost.bytes;
}

void kn_profiler_record(KnProfiler *profiler, KnProfileEvent event) {
    add_event(&profiler->total, &event);
    add_event(row_for(profiler, event.kernel), &event);
    if (profiler->n_events < profiler->max_events)
        profiler->events[profiler->n_events++] = event;
}

// The launcher has checked that there is a tensor.
static KnShape first_shape(const KnLaunch *launch) {
    const KnArgument *argument = launch->arguments;
    while (!argument->tensor)
        argument++;
    return argument->tensor->shape;
}

static void before_launch(void *context, const KnLaunch *launch) {
    (void)launch;
    ((KnProfiler *)context)->launched_at = kn_now();
}

static void after_launch(void *context, const KnLaunch *launch) {
    double ended_at = kn_now(); // first, so that the bookkeeping is not timed
    KnProfiler *profiler = context;
    KnProfileEvent event = {.kernel = launch->kernel, .shape = first_shape(launch)};
    event.cost = kn_cost_of(launch);
    event.start = profiler->launched_at - profiler->origin;
    event.seconds = ended_at - profiler->launched_at;
    kn_profiler_record(profiler, event);
}

// Field by field: if the observer is watching already, its `next` belongs to the runtime.
void kn_profiler_start(KnProfiler *profiler) {
    profiler->observer.before = before_launch;
    profiler->observer.after = after_launch;
    profiler->observer.context = profiler;
    kn_add_observer(&profiler->observer);
}

void kn_profiler_stop(KnProfiler *profiler) {
    kn_remove_observer(&profiler->observer);
}

static json_t *trace_event(const KnProfileEvent *event) {
    KnShapeText shape = kn_shape_text(event->shape);
    json_int_t flops = event->cost.flops, bytes = event->cost.bytes;
    double start = 1e6 * event->start, length = 1e6 * event->seconds;
    json_t *entry =
        json_pack("{s:s, s:s, s:i, s:i}", "name", event->kernel, "ph", "X", "pid", 1, "tid", 1);
    json_object_set_new(entry, "ts", json_real(start));
    json_object_set_new(entry, "dur", json_real(length));
    json_t *args =
        json_pack("{s:s, s:I, s:I}", "shape", shape.text, "flops", flops, "bytes", bytes);
    json_object_set_new(entry, "args", args);
    return entry;
}

json_t *kn_chrome_trace(const KnProfiler *profiler) {
    json_t *events = json_array();
    for (int i = 0; i < profiler->n_events; i++)
        json_array_append_new(events, trace_event(&profiler->events[i]));
    json_int_t launches = profiler->total.calls, dropped = launches - profiler->n_events;
    json_t *other = json_pack("{s:I, s:I}", "launches", launches, "dropped", dropped);
    return json_pack("{s:o, s:o}", "traceEvents", events, "otherData", other);
}

bool kn_export_chrome_trace(const KnProfiler *profiler, const char *path, KnError *error) {
    json_t *trace = kn_chrome_trace(profiler);
    char *text = json_dumps(trace, JSON_COMPACT);
    bool written = kn_write_file(path, text, strlen(text), error);
    free(text);
    json_decref(trace);
    return written;
}
