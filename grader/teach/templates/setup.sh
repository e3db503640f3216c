#!/usr/bin/env bash
# Gradescope runs this once, as root, to build its image. Marking the solutions fills the compile
# cache, and stops the build if anything is wrong, before a student has submitted.
set -euo pipefail
home=${AUTOGRADER:-/autograder}
cd "$home/source/kindling"
chmod +x scripts/*
# shellcheck source=grader/teach/templates/gradescope.sh
. grader/teach/templates/gradescope.sh
close_up "$home"

if ! command -v make >/dev/null || ! pkg-config libarchive 2>/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends make libarchive-dev
fi
scripts/setup </dev/null

course_make -j 2 build/kindling build/unpack
if grep -qx 'SANITIZE :=' build/config.mk; then
    echo 'The sanitizers do not run in this image, so marks would differ from those at home.' >&2
    exit 1
fi
course_make mark MODULE=@NAME@ SRC=solutions
