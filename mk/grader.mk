# Make builds the grader; the grader builds everything that holds a module's code, by content.

GRADER := $(BUILD)/kindling
GRADER_SOURCES := $(filter-out grader/support/%,$(wildcard grader/*.c grader/*/*.c)) \
	runtime/display/terminal.c \
	$(addprefix runtime/,clock.c dtype.c error.c large_blocks.c memory.c object.c option.c \
		process.c shape.c) \
	$(addprefix runtime/formats/,array.c file.c recognise.c source.c text_file.c)
GRADER_OBJECTS := $(GRADER_SOURCES:%.c=$(BUILD)/grader/%.o)

$(BUILD)/grader/%.o: %.c $(CONFIG)
	@mkdir -p $(@D)
	@$(CC) $(STANDARD) -g -Og $(LIBRARY_FLAGS) -iquote runtime $(COMPILE)

$(GRADER): $(GRADER_OBJECTS)
	@$(CC) $(STANDARD) $^ $(LIBRARIES) $(LINK)

# gradescope is what the autograder's bundle runs, once it has built $(UNPACKER) too.
COMMANDS := progress check milestone stubs costs bench audit audit-seeds figures worked install \
	watch hint debug compare diff blame reset compile_commands.json \
	mark handout submit autograder gradescope
.PHONY: $(COMMANDS) audit-variants browser update
$(COMMANDS): $(GRADER)
	@$(GRADER) $@

audit-variants:
	@scripts/audit-variants

browser: $(GRADER)
	@KN_WASM_CC=$$(scripts/probe-wasm) && export KN_WASM_CC && $(GRADER) $@

update: $(GRADER)
	@$(GRADER) $@
	@$(MAKE) stubs

-include $(wildcard $(GRADER_OBJECTS:.o=.d))
