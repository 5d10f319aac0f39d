# NOT YET RUN. Only the Linux x86-64 wheel and the sdist have been built and tried, outside GitHub.
# This builds the distributions, tries each, and keeps them as artifacts. It publishes nothing.
name: Wheels (not yet run)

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
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include: # one abi3 wheel serves Python 3.11 and later
          - { name: linux-x86_64, runner: ubuntu-24.04, command: build }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, command: build }
          - { name: macos-arm64, runner: macos-15, command: build }
          - { name: macos-x86_64, runner: macos-15-intel, command: build }
          - { name: windows-x86_64, runner: windows-2025, command: build }
          - { name: sdist, runner: ubuntu-24.04, command: sdist }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: ${{ matrix.command }}
          args: --out dist
          manylinux: "2_28"
      - name: Run the main job in a clean environment
        run: PYTHON=python scripts/check-install dist/*
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist
          if-no-files-found: error
