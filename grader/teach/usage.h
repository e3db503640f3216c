/// What a command and all that it has started are using, as Linux's /proc shows it to the warden.
#pragma once

#include "warden.h"

typedef struct {
    double seconds; ///< of CPU time, the dead included
    int64_t memory_bytes;
    int threads;
    bool is_busy; ///< a thread is running, or waits only for a processor or the disk
} Usage;

Usage usage_now(const Rules *rules);

/// The bytes in the files that the command could have written.
int64_t disk_bytes(const Rules *rules);

/// What rules->user owns in the folders that everybody may write to.
Strings leavings(const Rules *rules);
