name: tests

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
      - run: make demo # it alone plays every story

  oldest-project: # a project on Python 3.9 with pytest 7.0
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: | # the last one is `python`
            3.9
            3.13
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install -c constraints.txt -e ".[all]" --group dev
      - run: python -m scripts.oldest_python
      # Without that environment, the test would be skipped.
      - run: python -c "from scripts.oldest_python import is_ready; assert is_ready()"
      - run: python -m pytest tests/probes/test_oldest_versions.py

  other-systems:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - {system: macos-latest, node: "22"}
          - {system: windows-latest, node: "22"}
          - {system: ubuntu-latest, node: "20", tests: tests/probes}
          - {system: ubuntu-latest, node: "24", tests: tests/probes}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: ${{ matrix.node }}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install -c constraints.txt -e ".[all]" --group dev
      - run: python -m playwright install --only-shell chromium
      - run: python -m pytest -n 2 ${{ matrix.tests }}
