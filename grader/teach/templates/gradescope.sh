# shellcheck shell=sh
# What setup.sh and run_autograder share. They source this in the bundle's copy of the course.

# The image may run on another processor than the one that built it, so nothing is built for
# "native". Every x86-64 server of the last ten years has AVX2.
target=''
[ "$(uname -m)" != x86_64 ] || target=-march=x86-64-v3

# Student code runs as another user, who must not read the solutions or the seed, nor write a result.
close_up() { chmod go-rwx "$1"; }

course_make() { make NATIVE="$target" COURSE=course.json SANDBOX=user "$@" </dev/null; }
