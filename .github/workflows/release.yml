name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency: release-${{ github.ref }}

jobs:
  ci:
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml

  # Building runs other people's packages, so it has a job of its own that can write nothing.
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/release check "$GITHUB_REF_NAME"
      - run: scripts/release wheel dist
      - run: scripts/release image dist --build-arg=BASE=docker.io/library/python:3.11-slim
      - run: scripts/release chart dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          retention-days: 7

  publish:
    needs: [ci, build]
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: scripts/release publish dist
        env:
          GH_TOKEN: ${{ github.token }}
