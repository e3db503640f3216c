#!/bin/sh
# PROFILE=1 on a milestone.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

milestone() { run make milestone SRC=solutions OUT="$scratch/out" "$@"; }

# calls KERNEL: that row's number of calls.
calls() { awk -v kernel="$1" '$1 == kernel && NF == 7 { print $2 }' "$output"; }

test_a_profile_has_a_table_a_trace_and_a_roofline() {
    milestone NAME=xor PROFILE=1
    expect_success
    expect_output 'Gate met'
    # 300 steps of each model, which have 2 and 4 parameter tensors.
    [ "$(calls adam)" = 1800 ] || fail "adam has $(calls adam) calls, expected 1800"
    [ "$(grep -o '"name":"adam"' "$scratch/out/xor/trace.json" | wc -l)" -eq 1800 ] ||
        fail "the trace does not have each of adam's launches"
    command -v gnuplot >/dev/null || return 0
    [ "$(head -c 4 "$scratch/out/xor/roofline.png" | tail -c 3)" = PNG ] || fail "no roofline"
}

test_a_long_run_keeps_its_totals_and_the_start_of_its_timeline() {
    command -v python3 >/dev/null || skip "no python3"
    milestone NAME=digits PROFILE=1
    expect_success
    expect_output "the first 20000 of $(calls all) launches"
    python3 - "$scratch/out/digits/trace.json" "$(calls all)" <<'END'
import json, sys
trace = json.load(open(sys.argv[1]))
events, launches = trace["traceEvents"], int(sys.argv[2])
assert len(events) == 20000 < launches
assert trace["otherData"] == {"launches": launches, "dropped": launches - 20000}
assert all(event["ph"] == "X" and event["dur"] >= 0 for event in events)
assert all(a["ts"] + a["dur"] <= b["ts"] + 0.001 for a, b in zip(events, events[1:]))
# A batch is charged for its own rows, and not for the dataset that they come from.
batches = [e for e in events if e["name"] == "gather" and e["args"]["shape"].startswith("(32,")]
assert batches and all(event["args"]["bytes"] < 50000 for event in batches)
END
}

test_a_missed_gate_is_profiled_and_still_fails() {
    milestone NAME=digits EPOCHS=1 PROFILE=1
    expect_failure
    expect_output 'Gate missed'
    expect_output 'kernels took'
}

test_a_trace_that_cannot_be_saved_is_reported() {
    mkdir -p "$scratch/out/xor/trace.json"
    milestone NAME=xor PROFILE=1
    expect_success
    expect_output 'trace.json: '
    refuse_output 'for Perfetto'
}

test_there_is_no_profile_unless_it_is_asked_for() {
    milestone NAME=xor
    expect_success
    refuse_output 'kernels took'
    [ ! -e "$scratch/out/xor/trace.json" ] || fail "a trace was written"
}

test_a_bad_value_is_refused() {
    milestone NAME=xor PROFILE=yes
    expect_failure
    expect_output 'PROFILE'
    refuse_output 'Gate'
}

run_tests
