# The compiler's flags, in one place. scripts/probe finds those that depend on the machine.

BUILD := build
CONFIG := $(BUILD)/config.mk
export CC

# These targets must work before anything is installed.
ifneq ($(filter-out setup demo test lint book site doctor help clean,$(or $(MAKECMDGOALS),progress)),)
COMPILER_VERSION := $(firstword $(shell $(CC) --version 2>&1 | cksum))
-include $(CONFIG)
ifneq ($(COMPILER_VERSION),$(PROBED_VERSION))
MISSING := $(shell CC='$(CC)' scripts/setup --check 2>&1)
$(if $(MISSING),$(error $(MISSING)))
.PHONY: other-compiler
$(CONFIG): other-compiler
endif
endif

$(CONFIG): scripts/probe scripts/parts.sh
	@mkdir -p $(@D)
	@{ scripts/probe && echo 'PROBED_VERSION := $(COMPILER_VERSION)'; } >$@.$$$$ && mv $@.$$$$ $@

STANDARD = -std=c11 -D_DEFAULT_SOURCE -D_DARWIN_C_SOURCE -D_XOPEN_SOURCE=700 -pthread
STRICT := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wvla -Wformat=2 \
	-Wno-format-nonliteral -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wwrite-strings

# What the grader builds with. There is no -ffast-math, and no -Werror: a warning costs no points.
export KN_CC = $(CC)
export KN_OBJCOPY = $(OBJCOPY)
export KN_COMPILER_ID = $(COMPILER_ID)
export KN_CHECK_FLAGS = $(STANDARD) -g -O0 $(SANITIZE) $(NATIVE) $(OPENMP) \
	$(LIBRARY_FLAGS) $(CFLAGS)
export KN_RELEASE_FLAGS = $(STANDARD) -O3 -ffp-contract=fast -fno-math-errno $(NATIVE) $(OPENMP) \
	$(PIC) $(LIBRARY_FLAGS) $(CFLAGS) $(if $(filter 1,$(KN_NAN)),-fno-optimize-sibling-calls)
export KN_STUDENT_WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wno-sign-compare
export KN_EMULATOR_FLAGS = -DKN_EMULATED -Wno-unknown-pragmas -fno-strict-aliasing $(ACCESS_CALLS)
export KN_NVCC_FLAGS = -O2 -lineinfo -Xcompiler=-fPIC
export KN_LIBRARIES = $(LIBRARIES)
export KN_CHECK_LIBRARY = $(CHECK_LIBRARY)

# MPI is looked for only when RANKS= asks for it.
mpi_flags = $(if $(KN_RANKS),$(shell command -v mpirun >/dev/null && pkg-config $1 ompi-c 2>/dev/null))
export KN_MPI_FLAGS = $(call mpi_flags,--cflags)
export KN_MPI_LIBRARY = $(call mpi_flags,--libs)

# Writes beside the target and renames, so that two makes at once never see half a file.
COMPILE = -MMD -MP -MT $@ -MF $@.$$$$.d.new -c $< -o $@.$$$$ && \
	mv $@.$$$$.d.new $(@:.o=.d) && mv $@.$$$$ $@
LINK = -o $@.$$$$ && mv $@.$$$$ $@
