# `make help` lists the commands. The parts are in mk/.
.DEFAULT_GOAL := progress
.SUFFIXES:
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory
export KN_HANDOUT := 1

ABSENT := $(filter compare diff blame milestone costs bench demo audit test lint fuzz expected \
	mark grade handout autograder gradescope install dist browser book site figures worked,$(MAKECMDGOALS))
ifneq ($(ABSENT),)
$(error make $(firstword $(ABSENT)) needs the full course with its reference solutions, and this is a handout)
endif
ifneq ($(filter update,$(MAKECMDGOALS)),)
$(error a handout cannot update itself: get the new one, and copy your files into its modules/)
endif

include mk/options.mk
include mk/toolchain.mk
include mk/grader.mk
include mk/project.mk
