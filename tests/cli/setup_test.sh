#!/bin/sh
# scripts/setup, doctor and probe. Most tests run on a mock machine: a PATH that holds only basic
# tools and stand-ins, where "installing" a package moves a file, so nothing real is touched.
# shellcheck disable=SC2016 # the stand-ins' code is expanded when they run
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

# mock NAME CODE
mock() {
    printf '#!/bin/sh\n%s\n' "$2" >"$machine/bin/$1"
    chmod +x "$machine/bin/$1"
}

# mock_machine MANAGER: all is installed, and the user is root.
mock_machine() {
    machine=$scratch/machine
    mkdir -p "$machine/bin" "$machine/absent"
    : >"$machine/log"
    for tool in sh awk chmod cksum cut dirname grep mktemp mv rm sed sort uniq; do
        ln -s "$(command -v $tool)" "$machine/bin/"
    done
    for tool in objcopy gnuplot curl zip clang-format clang-tidy shellcheck luacheck python3; do
        mock $tool :
    done
    mock uname 'echo Linux'
    mock id 'echo 0'
    mock pkg-config 'for name; do :; done; echo "-I/opt/$name -l$name"'
    # It refuses any flag that is absent, and "builds" a program that does what $machine/program says.
    mock cc 'for word; do [ ! -e "$machine/absent/${word%%=*}" ] || exit 1; done
        case $* in *" -o "*) echo "#!/bin/sh
            . $machine/program" >"$word"; chmod +x "$word" ;; *) echo "mock $*" ;; esac'
    echo : >"$machine/program"
    mock "$1" 'echo "${0##*/} $*" >>"$machine/log"
        [ "$1" = install ] || exit 0
        for name; do [ ! -e "$machine/unknown-$name" ] || exit 100; done
        for name; do [ ! -e "$machine/package-$name" ] || . "$machine/package-$name"; done'
}

# lacks FILE PACKAGE: takes a program or a compiler flag away until the package is installed.
lacks() {
    if [ -e "$machine/bin/$1" ]; then
        mv "$machine/bin/$1" "$machine/absent/$1"
        echo "mv '$machine/absent/$1' '$machine/bin/'" >"$machine/package-$2"
    else
        : >"$machine/absent/$1"
        echo "rm '$machine/absent/$1'" >"$machine/package-$2"
    fi
}

on_machine() {
    run env -i PATH="$machine/bin" HOME="$machine" machine="$machine" \
        KN_FASHION_INSTALLED="$machine/none" "$@"
}

# answer TEXT: runs setup on a terminal, and types the text.
answer() {
    python=$(python3 -c 'import sys; print(sys.executable)') || skip 'python3 is missing'
    on_machine "$python" -c 'import os, pty, subprocess, sys
keyboard, terminal = pty.openpty()
os.write(keyboard, sys.argv[1].encode() + b"\n")
sys.exit(subprocess.call(["scripts/setup"], stdin=terminal))' "$1"
}

expect_log() { [ "$(cat "$machine/log")" = "$1" ] || fail "the log is: $(cat "$machine/log")"; }
expect_silence() { [ ! -s "$output" ] || fail 'expected no output'; }

test_a_complete_machine_is_left_alone() {
    mock_machine apt-get
    on_machine scripts/setup
    expect_success
    expect_silence
    expect_log ''
}

test_apt_updates_and_installs_only_what_is_missing() {
    mock_machine apt-get
    lacks -ljansson libjansson-dev
    lacks gnuplot gnuplot-nox
    on_machine scripts/setup
    expect_success
    expect_output '    apt-get install -y --no-install-recommends libjansson-dev gnuplot-nox'
    refuse_output Note
    expect_log 'apt-get update
apt-get install -y --no-install-recommends libjansson-dev gnuplot-nox'
}

test_a_machine_with_only_make_is_set_up_by_dnf() {
    mock_machine dnf
    lacks cc gcc
    lacks pkg-config pkgconf-pkg-config
    lacks objcopy binutils
    on_machine scripts/setup
    expect_success
    expect_log 'dnf install -y gcc binutils pkgconf-pkg-config check-devel jansson-devel zlib-devel libcsv-devel pcre2-devel libasan libubsan'
}

test_brew_runs_without_sudo_and_macos_needs_no_objcopy() {
    mock_machine brew
    mock id 'echo 501'
    mock uname 'echo Darwin'
    lacks objcopy binutils
    lacks -lcheck check
    on_machine scripts/setup
    expect_success
    expect_log 'brew install check'
}

test_passwordless_sudo_is_used() {
    mock_machine dnf
    mock id 'echo 1000'
    mock sudo '[ "$1" = -n ] || { echo sudo >>"$machine/log"; "$@"; }'
    lacks objcopy binutils
    on_machine scripts/setup
    expect_success
    expect_log 'sudo
dnf install -y binutils'
}

test_without_the_rights_it_says_what_to_install() {
    mock_machine apt-get
    mock id 'echo 1000'
    mock sudo '[ "$1" != -n ] && echo "asked for a password" >>"$machine/log"'
    lacks -lcsv libcsv-dev
    on_machine scripts/setup
    expect_failure
    expect_output 'sudo apt-get install -y --no-install-recommends libcsv-dev'
    expect_log ''
}

test_a_missing_optional_part_is_only_a_note() {
    mock_machine apt-get
    mock id 'echo 1000'
    lacks gnuplot gnuplot-nox
    on_machine scripts/setup
    expect_success
    expect_output 'Note: without gnuplot'
}

test_an_unavailable_optional_package_does_not_block_the_rest() {
    mock_machine apt-get
    lacks gnuplot gnuplot-nox
    lacks objcopy binutils
    : >"$machine/unknown-gnuplot-nox"
    on_machine scripts/setup
    expect_success
    expect_output 'Note: without gnuplot'
}

test_an_install_that_did_not_help_is_a_failure() {
    mock_machine apt-get
    lacks -lzlib some-other-package
    on_machine scripts/setup
    expect_failure
    expect_output 'still needs: zlib'
}

test_sanitizers_that_link_but_cannot_run_are_not_installed_again() {
    mock_machine apt-get
    echo 'exit 1' >"$machine/program"
    on_machine scripts/setup
    expect_success
    expect_output 'Note: without sanitizers'
    expect_log ''
}

test_an_unknown_package_manager_gets_the_names() {
    mock_machine other
    lacks -ljansson jansson
    on_machine scripts/setup
    expect_failure
    expect_output 'install Jansson'
    expect_log ''
}

test_a_terminal_is_asked_first() {
    mock_machine dnf
    lacks objcopy binutils
    answer n
    expect_failure
    expect_output 'Run it now?'
    expect_log ''
    answer y
    expect_success
    expect_log 'dnf install -y binutils'
}

test_check_never_installs_and_ignores_optional_parts() {
    mock_machine apt-get
    lacks gnuplot gnuplot-nox
    on_machine scripts/setup --check
    expect_success
    expect_silence
    lacks -lcheck check
    on_machine scripts/setup --check
    [ "$status" -eq 1 ]
    expect_output 'needs: Check. Run `make setup`'
    expect_log ''
}

test_lint_tools_come_only_on_request() {
    mock_machine dnf
    lacks clang-tidy clang-tools-extra
    lacks shellcheck ShellCheck
    on_machine scripts/setup
    expect_log ''
    on_machine scripts/setup --lint
    expect_success
    expect_log 'dnf install -y clang-tools-extra ShellCheck'
}

test_doctor_fails_only_for_a_required_part() {
    mock_machine apt-get
    lacks -fopenmp libgomp1
    on_machine scripts/doctor
    expect_success
    expect_output 'kernels use one core'
    expect_output 'CUDA Toolkit'
    expect_output 'dataset-fashion-mnist'
    lacks -lcsv libcsv-dev
    on_machine scripts/doctor
    expect_failure
    expect_output 'libcsv-dev'
    expect_log ''
}

test_probe_falls_back_flag_by_flag() {
    mock_machine apt-get
    on_machine scripts/probe
    expect_output 'SANITIZE := -fsanitize=address,undefined'
    expect_output 'NATIVE := -march=native'
    expect_output 'LIBRARY_FLAGS := -isystem /opt/libpcre2-8'
    before=$(grep COMPILER_ID "$output")
    for flag in -fsanitize -fopenmp -march; do lacks $flag none; done
    on_machine scripts/probe
    grep -qx 'SANITIZE :=' "$output"
    expect_output 'OPENMP := -fopenmp-simd'
    expect_output 'NATIVE := -mcpu=native'
    refuse_output "$before"
}

test_probe_finds_libcsv_under_homebrew() {
    mock_machine brew
    mock brew 'echo /opt/homebrew'
    mock picky 'case $* in *-L/opt/homebrew/lib*) ;; *-lcsv*) exit 1 ;; esac; "$@"'
    on_machine CC='picky cc' scripts/probe
    expect_output '-isystem /opt/homebrew/include'
    expect_output '-L/opt/homebrew/lib -lcsv -ldl -lm'
}

test_the_real_probe_gives_flags_that_build_a_program() {
    scripts/probe >"$scratch/config.mk"
    scripts/probe | cmp - "$scratch/config.mk"
    printf '#include <%s.h>\n' check csv jansson zlib >"$scratch/main.c"
    echo 'int main(void) { return !zlibVersion() || !csv_strerror(0) || !json_null(); }' >>"$scratch/main.c"
    printf 'include config.mk\nall:\n\t%s\n\t./main\n' \
        '$(CC) $(SANITIZE) $(OPENMP) $(NATIVE) $(LIBRARY_FLAGS) main.c $(CHECK_LIBRARY) $(LIBRARIES) -o main' \
        >"$scratch/Makefile"
    MAKEFLAGS='' make -C "$scratch"
}

run_tests
