#include "parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

// Each job may be a compiler or a test at its memory limit, and a laptop may have only 4 GB.
enum { MOST_WORKERS = 16, LAPTOP_WORKERS = 4 };

static long count_workers(void) {
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    long gigabytes = sysconf(_SC_PHYS_PAGES) / ((1L << 30) / sysconf(_SC_PAGESIZE));
    long affordable = gigabytes / 4 > LAPTOP_WORKERS ? gigabytes / 4 : LAPTOP_WORKERS;
    return processors < affordable ? processors : affordable;
}

typedef struct {
    Job *job;
    void *context;
    int count;
    atomic_int next;
} Queue;

static _Thread_local bool in_job;

static void *work(void *argument) {
    Queue *queue = argument;
    bool was_in_job = in_job;
    in_job = queue->count > 1 || was_in_job;
    for (int number; (number = queue->next++) < queue->count;)
        queue->job(queue->context, number);
    in_job = was_in_job;
    return NULL;
}

void parallel_for(int count, Job *job, void *context) {
    Queue queue = {.job = job, .context = context, .count = count};
    long workers = in_job ? 1 : count_workers();
    pthread_t helpers[MOST_WORKERS - 1];
    int started = 0;
    while (started + 1 < workers && started + 1 < count && started + 1 < MOST_WORKERS &&
           pthread_create(&helpers[started], NULL, work, &queue) == 0)
        started++;
    work(&queue);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
