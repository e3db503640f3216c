/// The commands behind the Makefile's targets. Each reads its options (options.h) and returns
/// whether it succeeded.
#pragma once

#include <stdbool.h>

bool audit_command(void);
bool audit_seeds_command(void);
bool bench_command(void);
bool browser_command(void);
bool check_command(void);
bool costs_command(void);
bool figures_command(void);
bool install_command(void);
bool milestone_command(void);
bool progress_command(void);
bool stubs_command(void);
bool worked_command(void);

/// The milestones' part of the progress map.
void print_milestones(const char *folder);
