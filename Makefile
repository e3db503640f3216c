# `make help` lists the commands. The parts are in mk/.
.DEFAULT_GOAL := progress
.SUFFIXES:
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

include mk/options.mk
include mk/toolchain.mk
include mk/grader.mk
include mk/class.mk
include mk/project.mk
include mk/test.mk
include mk/fuzz.mk
include mk/bench.mk
include mk/book.mk
include mk/release.mk
