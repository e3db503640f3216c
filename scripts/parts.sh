# shellcheck shell=sh disable=SC2034 # the variables are for the scripts that source this
# The parts that Kindling needs from a machine, shared by setup, doctor and probe.
#
#     have jansson          tries the part, by building a program with it or by looking for it
#     describe jansson      sets $title, $cost, and the packages in $apt, $dnf and $brew
#     install_command ...   the command that installs these parts here

CC=${CC:-cc}
REQUIRED='compiler binutils pkg-config check jansson zlib libcsv pcre2'
WANTED='sanitizers gnuplot curl zip'
FOR_CLASS='libarchive libyaml utf8proc'
FOR_LINT='clang-format clang-tidy shellcheck luacheck python'
SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -DKN_SANITIZE'

# Trial programs go in build/ if there is one, because some systems forbid running any from /tmp.
work=$(mktemp -d "$(dirname "$0")/../build/trial.XXXXXX" 2>/dev/null || mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

found() { command -v "$1" >/dev/null 2>&1; }

compiler() {
    # shellcheck disable=SC2086 # CC may be several words
    $CC "$@"
}

is_clang() {
    case "$CC $(compiler --version 2>/dev/null)" in
    *clang*) return 0 ;;
    *) return 1 ;;
    esac
}

# links HEADER EXPRESSION [FLAGS]: whether a program that returns the expression can be built.
links() {
    printf '#include <%s>\nint main(void) { return %s; }\n' "$1" "$2" >"$work/trial.c"
    # shellcheck disable=SC2086 # the flags are several words
    compiler -std=c11 "$work/trial.c" ${3-} -o "$work/trial" >/dev/null 2>&1
}

# runs HEADER EXPRESSION [FLAGS]: whether it also returns 0. CPU time is limited because an old
# AddressSanitizer on a new kernel can spin for ever.
runs() {
    links "$@" && sh -c 'ulimit -t 5; "$0"; exit $?' "$work/trial" >/dev/null 2>&1
}

library_flags() { pkg-config "$@" 2>/dev/null; }

# links_library PACKAGE HEADER EXPRESSION
links_library() { flags=$(library_flags --cflags --libs "$1") && links "$2" "$3" "$flags"; }

# libcsv has no pkg-config file. This leaves its flags in $csv_include and $csv_library.
links_libcsv() {
    csv_include='' csv_library=-lcsv
    links csv.h '!csv_strerror(0)' "$csv_library" && return
    prefix=$(brew --prefix 2>/dev/null) || return
    csv_include="-I$prefix/include" csv_library="-L$prefix/lib -lcsv"
    links csv.h '!csv_strerror(0)' "$csv_include $csv_library"
}

# Leaves Clang's command for WebAssembly in $wasm_cc. Debian's Clang finds wasi-libc by itself;
# Fedora's and Homebrew's are told where it is. Newer versions call the target wasip1.
links_wasm() {
    prefix=$(brew --prefix 2>/dev/null)
    printf '#include <stdio.h>\nint main(void) { return puts(""); }\n' >"$work/trial.c"
    for driver in clang 'clang --sysroot=/usr/wasm32-wasi' \
        "$prefix/opt/llvm/bin/clang --sysroot=$prefix/share/wasi-sysroot"; do
        for wasm_cc in "$driver --target=wasm32-wasi" "$driver --target=wasm32-wasip1"; do
            $wasm_cc "$work/trial.c" -o "$work/trial" >/dev/null 2>&1 && return
        done
    done
    return 1
}

gpu_capability() { "$(dirname "$0")/probe-cuda" | sed -n 1p; }

have() {
    case $1 in
    compiler) links stdio.h '_Generic(EOF, int: 0)' ;;
    binutils) [ "$(uname -s)" != Linux ] || found objcopy ;;
    check) links_library check check.h '!suite_create("")' ;;
    jansson) links_library jansson jansson.h '!json_object()' ;;
    zlib) links_library zlib zlib.h '!zlibVersion()' ;;
    libcsv) links_libcsv ;;
    pcre2) links_library libpcre2-8 pcre2posix.h 0 ;;
    sanitizers) runs sanitizer/asan_interface.h 0 "$SANITIZE" ;;
    openmp) runs omp.h '!omp_get_max_threads()' -fopenmp ;;
    gnuplot) gnuplot --version >/dev/null 2>&1 ;;
    python) python3 -c 'import ensurepip, venv' >/dev/null 2>&1 ;;
    debugger) found gdb || found lldb ;;
    graphviz) found dot ;;
    pandoc) pandoc --version 2>/dev/null | awk 'NR == 1 { split($2, v, ".") } END { exit v[1] * 100 + v[2] < 217 }' ;;
    mpi) found mpirun && links_library ompi-c mpi.h 'MPI_Finalize()' ;;
    wasm) links_wasm ;;
    chromium) found chromium || found chromium-browser || found google-chrome ;;
    bubblewrap) found bwrap ;;
    libarchive) links_library libarchive archive.h '!archive_version_number()' ;;
    libyaml) links_library yaml-0.1 yaml.h '!yaml_get_version_string()' ;;
    utf8proc) links_library libutf8proc utf8proc.h '!utf8proc_version()' ;;
    cuda) found nvcc ;;
    gpu) [ "$(gpu_capability)" -ge 75 ] 2>/dev/null ;;
    fashion-mnist) "$(dirname "$0")/fetch-fashion-mnist" --offline >/dev/null 2>&1 ;;
    *) found "$1" ;;
    esac
}

# missing PART...: those of them that are not here.
missing() {
    for part; do
        have "$part" || printf '%s ' "$part"
    done
}

describe() {
    title=$1 cost='nothing can be built' apt=$1 dnf=$1 brew=$1
    case $1 in
    compiler) title='C11 compiler' apt='gcc libc6-dev' dnf=gcc brew='' ;;
    binutils) title=objcopy cost='modules cannot be linked' ;;
    pkg-config) dnf=pkgconf-pkg-config brew=pkgconf cost='the libraries cannot be found' ;;
    check) title=Check dnf=check-devel cost='no test can run' ;;
    jansson) title=Jansson apt=libjansson-dev dnf=jansson-devel ;;
    zlib) apt=zlib1g-dev dnf=zlib-devel ;;
    libcsv) apt=libcsv-dev dnf=libcsv-devel ;;
    pcre2) title=PCRE2 apt=libpcre2-dev dnf=pcre2-devel ;;
    sanitizers) cost='memory errors can go unnoticed' && describe_sanitizers ;;
    openmp) title=OpenMP cost='kernels use one core' apt=libgomp1 dnf=libgomp brew='' ;;
    gnuplot) apt=gnuplot-nox cost='no curves are drawn and no pictures are saved' ;;
    libarchive) apt=libarchive-dev dnf=libarchive-devel ;;
    libyaml) apt=libyaml-dev dnf=libyaml-devel ;;
    utf8proc) apt=libutf8proc-dev dnf=utf8proc-devel ;;
    bubblewrap) cost='an instructor cannot mark submissions in a sandbox' brew='' ;;
    zip) cost='make submit and make autograder cannot pack their files' ;;
    curl) cost='data sets cannot be downloaded' ;;
    debugger) title='gdb or lldb' cost='make debug cannot run' apt=gdb dnf=gdb brew=llvm ;;
    pandoc) title='Pandoc 2.17 or later' cost='make book cannot run' ;;
    graphviz) title=Graphviz cost='GRAPH=1 writes text and no picture' ;;
    mpi)
        title='Open MPI' cost='RANKS= cannot run'
        apt='openmpi-bin libopenmpi-dev' dnf=openmpi-devel brew=open-mpi
        ;;
    wasm)
        title=WebAssembly cost='make browser cannot run'
        apt='clang lld wasi-libc libclang-rt-dev-wasm32' dnf='clang lld wasi-libc-devel wasi-libc-static'
        brew='llvm lld wasi-libc wasi-runtimes'
        ;;
    chromium) title=Chromium cost="the test of make browser's page is skipped" brew='' ;;
    cuda) title=CUDA cost='module 19 runs on the emulator' apt='' dnf='' brew='' ;;
    gpu) title=GPU cost='module 19 runs on the emulator' apt='' dnf='' brew='' ;;
    fashion-mnist)
        title=Fashion-MNIST cost='31 MB are downloaded on first use'
        apt=dataset-fashion-mnist dnf='' brew=''
        ;;
    clang-format) dnf=clang-tools-extra ;;
    clang-tidy) dnf=clang-tools-extra brew=llvm ;;
    shellcheck) dnf=ShellCheck ;;
    luacheck) apt=lua-check ;;
    python) title='python3 with venv' apt='python3 python3-venv' dnf=python3 ;;
    esac
    case " $FOR_CLASS " in *" $1 "*) cost='make grade cannot run' ;; esac
    case " $FOR_LINT " in *" $1 "*) cost='make lint cannot run' ;; esac
    describe_for_clang "$1"
}

# If the runtimes link, they are installed, and it is the system that will not run them.
describe_sanitizers() {
    apt='' dnf='' brew=''
    links sanitizer/asan_interface.h 0 "$SANITIZE" && return
    apt=gcc dnf='libasan libubsan'
    is_clang && apt=libclang-rt-dev dnf=compiler-rt
}

describe_for_clang() {
    case $1 in
    compiler) is_clang && apt='clang libc6-dev' dnf=clang ;;
    openmp) is_clang && apt=libomp-dev dnf=libomp-devel ;;
    esac
    return 0
}

package_manager() {
    for manager in apt-get dnf brew; do
        found $manager && echo $manager && return
    done
}

# packages PART...: their names for this machine's package manager, each once.
packages() {
    list=''
    for part; do
        describe "$part"
        case $(package_manager) in
        apt-get) names=$apt ;;
        dnf) names=$dnf ;;
        brew) names=$brew ;;
        *) names='' ;;
        esac
        for name in $names; do
            case "$list " in *" $name "*) ;; *) list="$list $name" ;; esac
        done
    done
    echo "${list# }"
}

needs_sudo() { [ "$(package_manager)" != brew ] && [ "$(id -u)" -ne 0 ]; }

# install_command PART...: prints nothing if no package would help.
install_command() {
    names=$(packages "$@") sudo=''
    [ -n "$names" ] || return 0
    needs_sudo && sudo='sudo '
    case $(package_manager) in
    apt-get) echo "${sudo}apt-get install -y --no-install-recommends $names" ;;
    dnf) echo "${sudo}dnf install -y $names" ;;
    brew) echo "brew install $names" ;;
    esac
}

# remedy PART: how to get it, in one line.
remedy() {
    line=$(install_command "$1")
    [ -z "$line" ] || { echo "$line" && return; }
    describe "$1"
    case $1:$(uname -s) in
    compiler:Darwin) echo 'xcode-select --install' ;;
    compiler:*) echo "install GCC or Clang, or set CC to one (it is now: $CC)" ;;
    sanitizers:*) echo 'use a compiler whose -fsanitize=address programs run here, outside ulimit -v' ;;
    bubblewrap:Darwin) echo 'it needs Linux' ;;
    openmp:*) echo 'set CC to a compiler that takes -fopenmp' ;;
    cuda:*) echo "with an NVIDIA GPU, install the CUDA Toolkit and put nvcc on PATH" ;;
    gpu:*) echo 'it needs nvcc, and an NVIDIA card of compute capability 7.5 or later in nvidia-smi' ;;
    fashion-mnist:*) echo 'scripts/fetch-fashion-mnist' ;;
    *) echo "install $title (Debian calls it $apt)" ;;
    esac
}
