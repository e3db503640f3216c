# Options count only on the command line: a NAME or SRC in the environment means something else.
# Each reaches the grader as KN_<option>, unexpanded and past any shell.

OPTIONS := MODULE SRC STACK ONLY STRETCH SEED JSON NAME OUT DATA LABEL IGNORE TEXT DECIMAL HEADER \
	EPOCHS OPENBLAS KERNELS PROFILE MODEL PROMPT TOKENS TEMPERATURE WEIGHTS LOGITS \
	MUTANTS STEPS BATCH CONTEXT ENTRY BUDGET WORK PEER PEER_PYTHONS LLAMA_BENCH THREADS ROUNDS
OPTIONS += COSTS SPOIL DEBUGGER NAN GRAPH
OPTIONS += RANKS OPTIMIZER PREFETCH
OPTIONS += SEEDS
OPTIONS += VARIANT ADAPTERS
OPTIONS += DEVICE CUDA_ARCH CUDA_TOOL
OPTIONS += COURSE SANDBOX
OPTIONS += JUNIT
OPTIONS += SUBMISSIONS ROSTER COLUMN
SETTINGS := CC CFLAGS NATIVE OPENMP SANITIZE OBJCOPY PYTHON SECONDS AUDIT

TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))
UNKNOWN := $(filter-out $(OPTIONS) $(SETTINGS),$(TYPED))
ifneq ($(UNKNOWN),)
$(error $(firstword $(UNKNOWN)) is not an option. The options are $(OPTIONS))
endif

$(foreach name,$(OPTIONS),$(eval export KN_$(name) := $$(if $$(filter $(name),$$(TYPED)),$$(value $(name)))))
unexport $(OPTIONS)
