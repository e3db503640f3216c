# The peers of `make bench PEER=1`, from conda-forge, in the places where it looks by default.

PEERS := $(BUILD)/peers
CREATE := micromamba create --yes --override-channels --channel conda-forge --prefix

.PHONY: bench-peers
bench-peers:
	$(CREATE) ./$(PEERS)/openblas 'pytorch=*=cpu_generic*' 'libblas=*=*openblas' numpy safetensors gguf
	$(CREATE) ./$(PEERS)/mkl 'pytorch=*=cpu_mkl*' numpy safetensors
	$(CREATE) ./$(PEERS)/llama 'llama.cpp=*=cpu*'
