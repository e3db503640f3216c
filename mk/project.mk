# The commands that are not the grader's.

PYTHON ?= python3
export PYTHON

.PHONY: demo help doctor lint lint-checks expected clean setup

help:
	@cat mk/help.txt

doctor:
	@scripts/doctor

# Probes again if set-up has changed what the machine has.
setup:
	@scripts/setup
	@scripts/probe | grep -qvxFf $(CONFIG) 2>/dev/null && rm -f $(CONFIG) || true

demo: setup
	@$(MAKE) check MODULE=01 SRC=solutions
	@$(MAKE) milestone NAME=digits SRC=solutions
	@echo; echo 'That was the reference framework. To start on your own, run: make'

lint:
	@scripts/setup --lint
	@$(MAKE) lint-checks

lint-checks:
	@STRICT='$(STRICT) $(OPENMP)' LINT_FLAGS='$(STANDARD) -fopenmp-simd $(LIBRARY_FLAGS)' scripts/lint

# Rewrites expected.json from PyTorch, for MODULE=NN or for all.
expected:
	@for script in modules/$$KN_MODULE*/tests/expected.py; do \
		PYTHONPATH=grader/support $(PYTHON) "$$script" || exit; done

clean:
	rm -rf $(BUILD)
