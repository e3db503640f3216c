# Options count only on the command line: a NAME or SRC in the environment means something else.
# Each reaches the grader as KN_<option>, unexpanded and past any shell.

# Grading and the learner's loop; milestones; their data; language models; benchmarks; the course.
OPTIONS := MODULE SRC STACK ONLY STRETCH SEED JSON JUNIT COSTS SPOIL DEBUGGER NAN GRAPH
OPTIONS += NAME OUT EPOCHS STEPS BATCH OPTIMIZER PREFETCH RANKS KERNELS PRECISION PROFILE OPENBLAS \
	ENTRY BUDGET DEVICE CUDA_ARCH CUDA_TOOL
OPTIONS += DATA LABEL IGNORE TEXT DECIMAL HEADER
OPTIONS += MODEL PROMPT TOKENS TEMPERATURE WEIGHTS LOGITS CONTEXT VOCABULARY VARIANT ADAPTERS DRAFT
OPTIONS += WORK PEER PEER_PYTHONS LLAMA_BENCH THREADS ROUNDS
OPTIONS += COURSE SANDBOX SUBMISSIONS ROSTER COLUMN MUTANTS SEEDS PREFIX DESTDIR
SETTINGS := CC CFLAGS NATIVE OPENMP SANITIZE OBJCOPY PYTHON SECONDS AUDIT JOBS

TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))
UNKNOWN := $(filter-out $(OPTIONS) $(SETTINGS),$(TYPED))
ifneq ($(UNKNOWN),)
$(error $(firstword $(UNKNOWN)) is not an option. The options are $(OPTIONS))
endif

$(foreach name,$(OPTIONS),$(eval export KN_$(name) := $$(if $$(filter $(name),$$(TYPED)),$$(value $(name)))))
unexport $(OPTIONS)
