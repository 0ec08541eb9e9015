name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUST: 1.96.0

defaults:
  run:
    shell: bash

jobs:
  tool:
    strategy:
      fail-fast: false
      matrix:
        # Each runner builds for itself. The Linux binaries are static, so they need no particular glibc.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
    steps:
      # The build id is a digest of the sources, so their line ends must be the same on every runner.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: |
          rustup toolchain install "$RUST" --profile minimal --target "$TARGET"
          rustup default "$RUST"
      - run: node scripts/package.mjs tool "$TARGET"
      - run: node npm/cli.mjs --version
      - uses: actions/upload-artifact@v4
        with:
          name: tool-${{ matrix.target }}
          path: bin/
          if-no-files-found: error

  release:
    needs: tool
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: |
          rustup toolchain install "$RUST" --profile minimal --target wasm32-unknown-unknown
          rustup default "$RUST"
      - run: node scripts/package.mjs worker
      - uses: actions/download-artifact@v5
        with:
          pattern: tool-*
          path: bin
          merge-multiple: true
      - name: Pack the package and the bare binaries
        run: |
          # An artifact loses its files' modes.
          chmod +x bin/*/*
          mkdir assets
          npm pack --ignore-scripts --pack-destination assets
          for binary in bin/*/*; do
            file=$(basename "$binary")
            cp "$binary" "assets/newsstand-$(basename "$(dirname "$binary")")${file#newsstand}"
          done
          (cd assets && sha256sum newsstand-* >SHA256SUMS)
      - run: gh release create "$GITHUB_REF_NAME" assets/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
