/// The order in which the emulator gives blocks, and the threads of a block, their turns. A kernel
/// with no race gives the same result in either, so tests run both.
#pragma once

typedef enum { KN_FORWARDS, KN_BACKWARDS } KnThreadOrder;

/// Does nothing on a GPU.
void kn_emulator_set_order(KnThreadOrder chosen);
