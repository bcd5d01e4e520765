name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    container: google/cloud-sdk:528.0.0 # Debian, with Java and the emulators' packages.
    timeout-minutes: 40
    steps:
      - run: apt-get update && apt-get install --yes make bzip2 python3-venv
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD" && bash .ci/run
