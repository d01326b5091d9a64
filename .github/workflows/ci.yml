# The conformance data that belongs to third parties is not in the repository, so the tests that read it skip here.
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
  core:
    name: No extra, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install the built package, and run the demo outside the checkout
        run: |
          python -m pip install --only-binary :all: .
          cd "$RUNNER_TEMP"
          vitruv demo
      - run: make test docs

  extras:
    name: Every extra
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install LaTeX
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends texlive-latex-base texlive-latex-recommended
      - run: make lint
        env:
          PIP_NO_CACHE_DIR: "1"  # torch would be on the runner's small disk twice
      - run: make test
