# Copy this folder anywhere. It needs only the library, where pkg-config can find it.
train: train.c
	$(CC) $(CFLAGS) $< $(shell pkg-config --cflags --libs kindling) -o $@
