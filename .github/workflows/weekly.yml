# No lock file is kept, so both ends of the declared ranges are tried.
name: Weekly

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  dependencies:
    name: ${{ matrix.name }} dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Newest, resolution: highest, python: "3.13", extras: "all,peers" }
          - { name: Lowest, resolution: lowest-direct, python: "3.11", extras: "models,cluster" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv hatchling hypothesis playwright pytest pytest-xdist
      - run: uv pip install --system --no-cache --resolution ${{ matrix.resolution }} --editable '.[${{ matrix.extras }}]'
      - run: pytest --numprocesses auto --dist loadfile
