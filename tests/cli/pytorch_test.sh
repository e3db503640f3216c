#!/bin/sh
# examples/pytorch on the installed library, where $PYTHON has PyTorch.
. tests/cli/harness.sh
. tests/cli/installed.sh

python=${PYTHON:-python3}
case $python in [!/]*/*) python=$PWD/$python ;; esac

need_pytorch() {
    "$python" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' 2>/dev/null ||
        skip 'PyTorch is not installed: set PYTHON= to a Python that has it'
}

# check_on DEVICE
check_on() {
    install_library DEVICE="$1"
    expect_success
    copy_example pytorch
    cp tests/library/spy.c tests/library/pytorch_checks.py "$example"
    cd "$example" || exit
    sh -c "${CC:-cc} -shared -fPIC spy.c $(pkg-config --cflags --libs kindling) -o spy.so"
    run "$python" pytorch_checks.py "$1"
    expect_success
}

test_on_the_cpu() {
    need_pytorch
    check_on cpu
}

test_on_a_gpu() {
    need_pytorch
    [ "$(scripts/probe-cuda | sed -n 1p)" -ge 75 ] 2>/dev/null || skip 'there is no GPU'
    "$python" -c 'import torch; exit(not torch.cuda.is_available())' || skip 'PyTorch has no CUDA'
    check_on cuda
}

run_tests
