# What leaves the checkout: the library (docs/library.md) and the tarball (docs/releasing.md).

VERSION := 0.1.0
export KN_VERSION = $(VERSION)
export KN_NATIVE = $(NATIVE)
export KN_THREAD_FLAGS = -pthread $(filter -fopenmp,$(OPENMP))

# Packaging tools set DESTDIR in the environment, and to ignore it there would install for real.
ifeq ($(origin DESTDIR),environment)
KN_DESTDIR := $(value DESTDIR)
endif

.PHONY: dist
dist: $(GRADER)
	@scripts/dist kindling-$(VERSION) "$${KN_OUT:-out}"
