# The simulator's long run: 20,000 seeds a night, in four jobs. Each run takes seeds that no earlier run has tried.
# A failure prints `SEED=<n>`, and `SEED=<n> npm run sim -- <the test> --nocapture` replays it.
name: simulate

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  seeds:
    strategy:
      fail-fast: false
      matrix:
        quarter: [0, 1, 2, 3]
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      SEEDS: 5000
      QUARTER: ${{ matrix.quarter }}
      # The release profile is tuned for a small wasm. This run wants speed, and the checks of a debug build.
      CARGO_PROFILE_RELEASE_OPT_LEVEL: 3
      CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS: true
      CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS: true
    steps:
      - uses: actions/checkout@v5
      - run: |
          rustup toolchain install 1.96.0 --profile minimal
          rustup default 1.96.0
      - run: |
          export FROM=$(((4 * (GITHUB_RUN_NUMBER - 1) + QUARTER) * SEEDS))
          cargo test --release --locked --test sim -- promises crossing --skip rules:: --nocapture
