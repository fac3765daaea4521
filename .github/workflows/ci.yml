name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - name: Install micromamba, which installs the test servers
        uses: mamba-org/setup-micromamba@v2
      - name: Install PgBouncer, and let the sandbox have its namespaces
        run: |
          sudo apt-get update && sudo apt-get install --yes pgbouncer
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache@v4
        with:
          path: ~/.cache/hedgerow-tests
          key: tests-${{ hashFiles('Cargo.lock', 'tests/servers/*') }}
      - run: .ci/run
