/// Module 12: the same results, sooner. The chapter is book/12_acceleration.md.
#pragma once

#include "parallel.h"

#include "vector_math.h"

#include "gemm.h"
