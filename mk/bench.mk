# PyTorch's two builds for `make bench PEER=1`, in the places where it looks by default.
# docs/performance.md says why llama.cpp does not come from conda-forge too.

PEERS := $(BUILD)/peers
CREATE := micromamba create --yes --override-channels --channel conda-forge --prefix

.PHONY: bench-peers
bench-peers:
	$(CREATE) ./$(PEERS)/openblas 'pytorch=*=cpu_generic*' 'libblas=*=*openblas' numpy safetensors gguf
	$(CREATE) ./$(PEERS)/mkl 'pytorch=*=cpu_mkl*' numpy safetensors packaging
