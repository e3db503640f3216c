#include "parallel.h"

KnRange kn_share(int64_t count, int64_t grain, int part, int parts) {
    int64_t bundles = kn_round_up(count, grain) / grain;
    return (KnRange){.begin = kn_min(count, bundles * part / parts * grain),
                     .end = kn_min(count, bundles * (part + 1) / parts * grain)};
}

KnRange kn_my_share(int64_t count, int64_t grain) {
    return kn_share(count, grain, kn_thread_number(), kn_team_size());
}
