# The project's own tests. Each tests/unit/NAME_test.c is a program, linked with the runtime, and
# each tests/cli/NAME_test.sh uses make as a student would, on copies of the modules.

RUNTIME_SOURCES := $(wildcard runtime/*.c runtime/display/*.c runtime/formats/*.c)
UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))
UNIT_SHARED := $(patsubst %.c,$(BUILD)/unit/%.o,$(RUNTIME_SOURCES) tests/unit/unit.c)
UNIT_FLAGS = $(STANDARD) -g -O1 $(SANITIZE) $(LIBRARY_FLAGS) -iquote runtime \
	$(addprefix -iquote modules/,01_tensor 02_kernels 03_autograd)

$(BUILD)/unit/%.o: %.c $(CONFIG)
	@mkdir -p $(@D)
	@$(CC) $(UNIT_FLAGS) $(COMPILE)

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/unit/tests/unit/%.o $(UNIT_SHARED)
	@$(CC) $(UNIT_FLAGS) $^ $(CHECK_LIBRARY) $(LIBRARIES) $(LINK)

# The GPU's allocator is tested on a driver that the test stands in.
$(BUILD)/unit/cuda_allocator_test: $(BUILD)/unit/runtime/cuda/gpu/allocator.o \
	$(BUILD)/unit/runtime/cuda/touches.o

# The masked loads and stores are this processor's own instructions.
$(BUILD)/unit/tests/unit/simd_test.o: UNIT_FLAGS += $(NATIVE) -iquote modules/12_acceleration

# The first two fill the cache, with the tests' objects and the milestones', and the next four need
# neither. Then come the longest, so that no core is idle at the end.
FIRST_TESTS := check shakespeare fetch_model fetch setup autograder grade mark ranks loop \
	browser install milestone verdict handout
CLI_TESTS := $(FIRST_TESTS:%=tests/cli/%_test.sh)
CLI_TESTS += $(filter-out $(CLI_TESTS),$(sort $(wildcard tests/cli/*_test.sh)))

# The settings that were typed, as MAKEFLAGS spells them, for the makes inside the tests.
SPACE := $(subst ., ,.)
as_flag = $1=$(subst $(SPACE),\$(SPACE),$($1))
export KN_SETTINGS = $(foreach name,$(filter $(SETTINGS),$(TYPED)),$(call as_flag,$(name)))

.PHONY: test test-programs run-tests
test: setup
	@$(MAKE) -s -j$(or $(JOBS),$$(scripts/count-jobs)) test-programs \
		$$(pkg-config libarchive $(CLASS_LIBRARIES) && echo $(CLASS_GRADER) $(UNPACKER))
	@$(MAKE) run-tests

test-programs: $(UNIT_PROGRAMS) $(GRADER)
	@:

run-tests: test-programs
	@tests/run $(if $(filter 1,$(AUDIT)),'make audit') \
		$(foreach script,$(CLI_TESTS),'sh $(script)') $(UNIT_PROGRAMS)

-include $(wildcard $(BUILD)/unit/*/*.d $(BUILD)/unit/*/*/*.d $(BUILD)/unit/*/*/*/*.d)
