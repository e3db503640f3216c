# `make fuzz` runs each tests/fuzz/NAME_fuzz.c for SECONDS under Clang's libFuzzer, seeded from
# tests/fixtures/NAME/ (or all the fixtures). `make fuzz-NAME` runs one. The corpus, the log and any
# input that failed stay in build/fuzz/.

SECONDS := 30
FUZZ_CC := clang
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SOURCES := tests/fuzz/fuzz.c $(wildcard runtime/*.c runtime/formats/*.c)
FUZZ_HEADERS := $(wildcard tests/fuzz/*.h runtime/*.h runtime/formats/*.h)
FUZZ_SHARED := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(FUZZ_SOURCES))
FUZZ_FLAGS = $(STANDARD) -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-DKN_SANITIZE $(LIBRARY_FLAGS) -iquote runtime \
	$(addprefix -iquote modules/,01_tensor 02_kernels 03_autograd)

$(BUILD)/fuzz/%.o: %.c $(FUZZ_HEADERS)
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(FUZZ_FLAGS) -c $< -o $@

$(FUZZ_NAMES:%=$(BUILD)/fuzz/%_fuzz): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(FUZZ_SHARED)
	@$(FUZZ_CC) $(FUZZ_FLAGS) $^ $(LIBRARIES) -o $@

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%_fuzz
	@mkdir -p $<.corpus
	@$< -max_total_time=$(SECONDS) -max_len=8192 -timeout=10 -artifact_prefix=$<- $<.corpus \
		$(firstword $(wildcard tests/fixtures/$*) tests/fixtures) >$<.log 2>&1 \
		|| { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"
