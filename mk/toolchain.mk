# The compiler's flags, in one place.

BUILD := build

STANDARD := -std=c11 -D_DEFAULT_SOURCE -D_DARWIN_C_SOURCE -D_XOPEN_SOURCE=700 -pthread
STRICT := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wvla -Wformat=2 \
	-Wno-format-nonliteral -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wwrite-strings

# scripts/probe tries the optional parts and asks pkg-config for the libraries.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -DKN_SANITIZE
LIBRARY_FLAGS := $(shell pkg-config --cflags check jansson zlib)
LIBRARIES := $(shell pkg-config --libs jansson zlib) -lcsv -lm
CHECK_LIBRARY := $(shell pkg-config --libs check)
