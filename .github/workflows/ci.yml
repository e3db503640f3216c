# The course's own checks. All the steps are the project's scripts, so each can be run by hand.
name: ci
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  # Lint, the book, the tests and the audit.
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      # Ubuntu otherwise denies bubblewrap the namespaces that the tests of marking need.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # What a newcomer does first, from the tarball and in a path with a space.
  tarball:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: make setup && make dist
      - run: |
          mkdir "$RUNNER_TEMP/my course"
          tar -xzf out/kindling-*.tar.gz -C "$RUNNER_TEMP/my course" --strip-components=1
      - run: make demo
        working-directory: ${{ runner.temp }}/my course
      - run: make test
        working-directory: ${{ runner.temp }}/my course
