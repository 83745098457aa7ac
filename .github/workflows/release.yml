name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  # All but `rocksdb`, which would tie each file to the RocksDB of the system that built it.
  FEATURES: local-embeddings,restate-service
  NODE_FEATURES: local-embeddings

jobs:
  build:
    strategy:
      matrix:
        # The command needs at least the glibc that it is built with, so this is the oldest Ubuntu.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build the command
        run: |
          cargo install --locked --profile dist --path crates/cli --features "$FEATURES" --root staged
          staged/bin/leeway demo
          mkdir dist
          tar -czf "dist/leeway-$(rustc --print host-tuple).tar.gz" LICENSE -C staged/bin .

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --profile dist --features ${{ env.FEATURES }} --out dist
          rust-toolchain: "1.95"
          manylinux: "2_28"
      - name: Try the wheel
        run: pip install dist/*.whl && python -m leeway --version

      - name: Build the Node package
        working-directory: bindings/node
        env:
          LEEWAY_FEATURES: ${{ env.NODE_FEATURES }}
          LEEWAY_PROFILE: dist
        run: |
          npm ci
          mv "$(npm pack --silent | tail -n 1)" "../../dist/leeway-ai-node-$(rustc --print host-tuple).tgz"

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build the source distribution
        run: pip install build && python -m build --sdist
      - name: Try the source distribution
        run: pip install dist/*.tar.gz && leeway demo

      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist

  draft:
    needs: [build, sdist]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
