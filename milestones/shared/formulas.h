/// The FLOPs and bytes of the kernels that module 11's own rules would miscount (runtime/cost.h).
#pragma once

void register_formulas(void);
