/// Runs independent jobs on every core.
#pragma once

typedef void Job(void *context, int number);

/// Calls job(context, 0) to job(context, count - 1), started in that order, and returns when all
/// are done. Inside a job it runs them one after another.
void parallel_for(int count, Job *job, void *context);
