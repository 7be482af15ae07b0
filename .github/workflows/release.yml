# Builds every package for a version tag, and attaches them to a draft release. It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: cargo test --locked
      - name: Build a static binary
        if: runner.os == 'Linux'
        run: packaging/docker/make-root image && install -D image/agenttrace "dist/$PLATFORM/agenttrace"
      - name: Build the binary
        if: runner.os != 'Linux'
        run: cargo install --locked --path . --root installed && mkdir dist && mv installed/bin "dist/$PLATFORM"
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: packaging/python
          manylinux: "2_28"
          args: --release --out ../../dist
      - name: Build a wheel for Alpine and other musl systems
        if: runner.os == 'Linux'
        uses: PyO3/maturin-action@v1
        with:
          working-directory: packaging/python
          target: ${{ runner.arch == 'ARM64' && 'aarch64' || 'x86_64' }}-unknown-linux-musl
          manylinux: musllinux_1_2
          args: --release --out ../../dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Pack the archives and the npm packages
        run: |
          binaries=()
          for binary in dist/*/agenttrace*; do
            folder=$(dirname "$binary")
            platform=$(basename "$folder")
            binaries+=("$platform=$binary")
            chmod +x "$binary"
            cp README.md LICENSE "$folder"
            tar -czf "dist/agenttrace-$platform.tar.gz" -C "$folder" .
          done
          node packaging/npm/assemble.js npm "${binaries[@]}"
          npm pack --pack-destination dist ./npm/*
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*.tar.gz dist/*.tgz dist/*.whl
