#!/bin/sh
# `make bench`. No test looks at how long anything took. Those with PyTorch need PYTHON to have it.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

bench() { run make bench ROUNDS=1 THREADS=1 OUT="$scratch/out" "$@"; }

expect_key() { grep -qF "\"$1\":" "$scratch/result.json" || fail "the JSON lacks $1"; }

needs_pytorch() {
    python=${PYTHON:-python3}
    python=$("$python" -c 'import safetensors, sys, torch; print(sys.executable)' 2>/dev/null) ||
        skip "PYTHON has no PyTorch"
}

test_a_list_of_workloads_is_written_as_json() {
    bench WORK=mlp,cnn-1 JSON="$scratch/result.json"
    expect_success
    refuse_output cnn-1000
    for key in mlp cnn-1 ms tensor_bytes resident_bytes; do
        expect_key "$key"
    done
}

test_the_first_parts_of_a_name_choose_its_cases() {
    bench WORK='where/tiny gemm/64x64x64'
    expect_success
    expect_output where/tiny/contiguous/forward
    expect_output where/tiny/strided/backward
    expect_output GFLOP/s
    refuse_output where/small
}

test_every_op_runs() {
    names=$(sed -n 's/.*"op": \("[a-z0-9_]*", "name": \)\{0,1\}"\([a-z0-9_]*\)".*/\2/p' bench/ops.json)
    bench WORK="$(for name in $names; do printf '%s/tiny/strided ' "$name"; done)"
    expect_success
    expect_output flash_attention/tiny/strided/backward
}

test_a_stretch_kernel_that_is_a_stub_or_left_out_replaces_nothing() {
    own_root && own_copy solutions
    stretch=solutions/12_acceleration/elements.c
    work='relu/tiny where/tiny bce_with_logits/tiny sum/tiny' # strips.c passes a sum down
    rm "$stretch"
    run make stubs MODULE=12 SRC=solutions
    bench WORK="$work" SRC=solutions
    expect_success
    # Once they count as written, they are called.
    sed 's/kn_todo(.*/kn_fail("stretch", "reached");/' "$stretch" >"$scratch/written.c"
    cp "$scratch/written.c" "$stretch"
    bench WORK="$work" SRC=solutions
    expect_output reached
    bench WORK="$work" SRC=solutions STRETCH=0
    expect_success
}

test_a_published_model_reports_tokens() {
    bench WORK=model/int8/prompt MODEL=modules/20_transformer/tests/models/gpt2
    expect_success
    expect_output tokens/s
}

test_the_profile_lists_the_kernels() {
    bench WORK=mlp-1 PROFILE=1
    expect_success
    expect_output cross_entropy_backward
}

test_bad_options_are_named() {
    bench WORK=mlp,mpl
    expect_failure
    expect_output 'nothing is called "mpl"'
    bench WORK=mlp PEER=1 PEER_PYTHONS="$scratch/python"
    expect_failure
    expect_output 'make bench-peers'
}

test_a_peer_that_ends_is_a_failure() {
    bench WORK=mlp-1 PEER=1 PEER_PYTHONS=true
    expect_failure
    expect_output 'ended with no answer'
}

# The bench first tries a Python with -c, in its own environment, and then starts the peer with -B.
test_spinning_is_limited_unless_the_user_chooses_and_never_for_a_peer() {
    cat >"$scratch/python" <<'END'
#!/bin/sh
echo "$1 spins ${GOMP_SPINCOUNT:-freely}." >>"$0.log"
END
    chmod +x "$scratch/python"
    unset GOMP_SPINCOUNT OMP_WAIT_POLICY
    for case in 'UNRELATED=1 4000' 'GOMP_SPINCOUNT=7 7' 'OMP_WAIT_POLICY=active freely'; do
        run env "${case% *}" make bench WORK=mlp-1 PEER=1 PEER_PYTHONS="$scratch/python"
        mv "$scratch/python.log" "$output"
        expect_output "-c spins ${case#* }."
        expect_output '-B spins freely.'
    done
}

test_pytorch_agrees_and_gives_a_ratio() {
    needs_pytorch
    bench WORK=depth,conv2d/tiny PEER=1 PEER_PYTHONS="$python" JSON="$scratch/result.json"
    expect_success
    expect_output 'Ten times the size'
    expect_output 'Geometric mean, ops'
    expect_key ratio
}

test_a_framework_that_learns_differently_is_not_timed() {
    needs_pytorch
    own_root && own_copy solutions
    work=solutions
    edit 20_transformer/block.c 's/kn_add(x, y)/kn_sub(x, y)/'
    bench WORK=depth SRC=solutions PEER=1 PEER_PYTHONS="$python"
    expect_failure
    expect_output 'the loss at step'
    refuse_output ' ms'
}

run_tests
