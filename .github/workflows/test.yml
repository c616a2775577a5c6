name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/helm-adopt-tests
          key: tools-${{ hashFiles('tests/requirements.txt', 'tests/support/binaries.py') }}
      - run: scripts/test
