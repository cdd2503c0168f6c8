name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", script: .ci/run }
          - { python: "3.11", script: .ci/versions lowest-direct }
          - { python: "3.14", script: .ci/versions highest }
          - { python: "3.15", script: .ci/versions highest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv
      - run: ${{ matrix.script }}
