name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build the command
        run: |
          cargo install --locked --path crates/cli --features local-embeddings,restate-service --root staged
          staged/bin/leeway demo
          mkdir dist
          tar -czf "dist/leeway-$(rustc --print host-tuple).tar.gz" LICENSE -C staged/bin .

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --release --features local-embeddings,restate-service --out dist
          rust-toolchain: "1.95"
          manylinux: "2_28"
      - name: Try the wheel
        run: pip install dist/*.whl && python -m leeway --version

      - name: Build the Node package
        working-directory: bindings/node
        env:
          LEEWAY_FEATURES: local-embeddings
        run: |
          npm ci
          mv "$(npm pack --silent | tail -n 1)" "../../dist/leeway-ai-node-$(rustc --print host-tuple).tgz"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
