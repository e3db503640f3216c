# The two programs that need libraries which a student does not: one opens archives, and the other
# is `make grade`. `scripts/setup --class` installs the libraries.

UNPACKER := $(BUILD)/unpack
ICONV := $(if $(filter Darwin,$(shell uname -s)),-liconv)

# $(call flags_of,--libs,PACKAGES) stops make if one is missing. Only a recipe may call it.
flags_of = $(if $(shell pkg-config $2 && echo found),$(shell pkg-config $1 $2),$(error \
	This needs $2. Run `scripts/setup --class` to install what is missing))

$(UNPACKER): grader/teach/unpack/unpack.c grader/teach/items.h $(CONFIG)
	@$(CC) $(STANDARD) -g -Og -iquote runtime $< $(call flags_of,--cflags --libs,libarchive) \
		$(ICONV) $(LINK)
