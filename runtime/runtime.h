/// What every module is given. Each header below opens with how to use it.
///
/// File formats (formats/) and plots and progress bars (display/) are included by name.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "device.h"
#include "dict.h"
#include "dtype.h"
#include "error.h"
#include "launch.h"
#include "memory.h"
#include "object.h"
#include "precision.h"
#include "random.h"
#include "shape.h"
