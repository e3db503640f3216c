#include "cuda_graph.h"

struct KnCudaGraph {
    KnObject object;
    cudaGraphExec_t executable;
    KnCudaPool pool;
    KnRandom first_draw;
    int64_t draws;
    KnTensor *shift; // retained: how far a replay's draws are past the captured ones
};

// Each task is captured on a stream of its own, which waits for just the tasks that it must.
typedef struct {
    cudaStream_t origin;
    cudaEvent_t event;
    int count;
    KnTask *tasks;
    cudaStream_t *streams;
} Recording;

static void wait_for(const Recording *recording, cudaStream_t stream, cudaStream_t earlier) {
    kn_cuda_check(cudaEventRecord(recording->event, earlier), "capture");
    kn_cuda_check(cudaStreamWaitEvent(stream, recording->event, 0), "capture");
}

static KnTask *add_task(Recording *recording, KnTouches touches) {
    int last = recording->count++;
    recording->tasks = (KnTask *)kn_realloc(recording->tasks, (last + 1) * sizeof(KnTask));
    KnTask *task = &recording->tasks[last];
    task->touches.count = touches.count;
    task->touches.at = (KnTouch *)kn_memdup(touches.at, touches.count * sizeof(KnTouch));
    task->waits = (int *)kn_alloc(last * sizeof(int));
    kn_find_waits(recording->tasks, last);
    task->waits = (int *)kn_realloc(task->waits, task->n_waits * sizeof(int));
    return task;
}

static cudaStream_t stream_for(void *context, KnTouches touches) {
    Recording *recording = (Recording *)context;
    const KnTask *task = add_task(recording, touches);
    cudaStream_t stream;
    kn_cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "capture");
    wait_for(recording, stream, recording->origin); // which is what makes it part of the capture
    for (int i = 0; i < task->n_waits; i++)
        wait_for(recording, stream, recording->streams[task->waits[i]]);
    size_t bytes = recording->count * sizeof stream;
    recording->streams = (cudaStream_t *)kn_realloc(recording->streams, bytes);
    return recording->streams[recording->count - 1] = stream;
}

static void begin_recording(Recording *recording) {
    recording->origin = kn_cuda_stream();
    kn_cuda_check(cudaEventCreateWithFlags(&recording->event, cudaEventDisableTiming), "capture");
    kn_cuda_check(cudaStreamBeginCapture(recording->origin, cudaStreamCaptureModeRelaxed),
                  "capture");
    kn_cuda_set_scheduler(stream_for, recording);
}

// A capture can end only when every stream has joined the one that began it.
static cudaGraph_t end_recording(Recording *recording) {
    kn_cuda_flush();
    kn_cuda_set_scheduler(NULL, NULL);
    for (int i = 0; i < recording->count; i++)
        wait_for(recording, recording->origin, recording->streams[i]);
    cudaGraph_t recorded;
    kn_cuda_check(cudaStreamEndCapture(recording->origin, &recorded), "capture");
    for (int i = 0; i < recording->count; i++) {
        cudaStreamDestroy(recording->streams[i]);
        kn_free((void *)recording->tasks[i].touches.at);
        kn_free(recording->tasks[i].waits);
    }
    cudaEventDestroy(recording->event);
    kn_free(recording->tasks);
    kn_free(recording->streams);
    return recorded;
}

static void destroy_graph(void *object) {
    KnCudaGraph *graph = (KnCudaGraph *)object;
    cudaGraphExecDestroy(graph->executable);
    kn_cuda_pool_release(graph->pool);
    kn_release(graph->shift);
}

static KnCudaGraph *new_graph(void) {
    KnCudaGraph *graph = (KnCudaGraph *)kn_object_new(sizeof *graph, destroy_graph);
    KnScope scope = kn_scope_open();
    graph->shift = (KnTensor *)kn_retain(kn_empty(KN_SHAPE(1), KN_INT64, KN_CUDA));
    kn_scope_close(scope);
    graph->first_draw = kn_get_rng_state();
    return graph;
}

KnCudaGraph *kn_capture(void (*work)(void *context), void *context) {
    kn_cuda_flush();
    KnCudaGraph *graph = new_graph();
    Recording recording = {};
    kn_cuda_new_era();
    kn_cuda_set_random_shift((const uint64_t *)kn_data(graph->shift));
    graph->pool = kn_cuda_pool_begin();
    begin_recording(&recording);
    work(context);
    cudaGraph_t recorded = end_recording(&recording);
    kn_cuda_pool_end();
    kn_cuda_set_random_shift(NULL);
    kn_cuda_new_era();
    graph->draws = (int64_t)(kn_get_rng_state().offset - graph->first_draw.offset);
    kn_set_rng_state(graph->first_draw);
    kn_cuda_check(cudaGraphInstantiateWithFlags(&graph->executable, recorded, 0), "capture");
    cudaGraphDestroy(recorded);
    return graph;
}

static void shift_draws(const KnCudaGraph *graph) {
    KnRandom now = kn_random_reserve(graph->draws);
    kn_require(now.seed == graph->first_draw.seed, "replay",
               "the seed is %llu, but the graph was captured under %llu",
               (unsigned long long)now.seed, (unsigned long long)graph->first_draw.seed);
    uint64_t shift = now.offset - graph->first_draw.offset;
    kn_device_copy(kn_data(graph->shift), KN_CUDA, &shift, KN_CPU, sizeof shift);
}

void kn_replay(KnCudaGraph *graph) {
    if (graph->draws > 0)
        shift_draws(graph);
    kn_cuda_flush();
    kn_cuda_check(cudaGraphLaunch(graph->executable, kn_cuda_stream()), "replay");
    kn_cuda_new_era();
}
