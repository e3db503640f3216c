# Copy this folder anywhere. It needs only the library, where pkg-config can find it.
bridge.so: bridge.c
	$(CC) -O2 $(CFLAGS) -shared -fPIC $< $(shell pkg-config --cflags --libs kindling) -o $@
