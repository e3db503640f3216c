# Runs the visible tests at every push. It fails until they all pass.
name: check
on: [push, workflow_dispatch]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      # An upload through the web page, or a commit from Windows, loses the scripts' modes.
      - run: chmod +x scripts/* && make setup
      - run: make check MODULE=all JSON=out/results.json JUNIT=out/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: out/
