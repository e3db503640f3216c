# The two programs that need libraries which a student does not: one opens archives, and the other
# is `make grade`. `scripts/setup --teach` installs the libraries.

UNPACKER := $(BUILD)/unpack
ICONV := $(if $(filter Darwin,$(shell uname -s)),-liconv)

# $(call flags_of,--libs,PACKAGES) stops make if one is missing. Only a recipe may call it.
flags_of = $(if $(shell pkg-config $2 && echo found),$(shell pkg-config $1 $2),$(error \
	This needs $2. Run `scripts/setup --teach` to install what is missing))

$(UNPACKER): grader/teach/unpack/unpack.c grader/teach/items.h $(CONFIG)
	@$(CC) $(STANDARD) -g -Og -iquote runtime $< $(call flags_of,--cflags --libs,libarchive) \
		$(ICONV) $(LINK)

CLASS_GRADER := $(BUILD)/kindling-class
CLASS_LIBRARIES := yaml-0.1 libutf8proc
CLASS_OBJECTS := $(patsubst %.c,$(BUILD)/grader/%.o,$(wildcard grader/teach/class/*.c))
CLASS_SHARED := $(filter-out %/grader/main.o,$(GRADER_OBJECTS)) \
	$(addprefix $(BUILD)/grader/runtime/,display/progress.o display/text.o formats/csv_split.o)

$(CLASS_OBJECTS): $(BUILD)/grader/%.o: %.c $(CONFIG)
	@mkdir -p $(@D)
	@$(CC) $(STANDARD) -g -Og $(LIBRARY_FLAGS) $(call flags_of,--cflags,$(CLASS_LIBRARIES)) \
		-iquote runtime $(COMPILE)

$(CLASS_GRADER): $(CLASS_OBJECTS) $(CLASS_SHARED)
	@$(CC) $(STANDARD) $^ $(call flags_of,--libs,$(CLASS_LIBRARIES)) $(LIBRARIES) $(LINK)

.PHONY: grade
grade: $(CLASS_GRADER) $(UNPACKER)
	@$(CLASS_GRADER)

-include $(wildcard $(CLASS_OBJECTS:.o=.d) $(CLASS_SHARED:.o=.d))
