name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Build a static program
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          rustup target add "$TARGET"
          TARGET_CC=musl-gcc cargo build --locked --release --target "$TARGET"
      - name: Try it, and pack it
        run: |
          cd "target/$TARGET/release"
          readelf --program-headers pipeline >headers
          if grep INTERP headers; then exit 1; fi
          ./pipeline run quickstart --sandbox host
          tar -czf "$GITHUB_WORKSPACE/pipeline-$TARGET.tar.gz" pipeline
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: pipeline-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum pipeline-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes pipeline-*.tar.gz SHA256SUMS
