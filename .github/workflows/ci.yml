name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    strategy:
      fail-fast: false
      matrix:
        script: [run, lowest]
    steps:
      - uses: actions/checkout@v4
      # The public data sets are not part of the repository, so the tests on them are skipped here.
      - run: env -u CI bash .ci/${{ matrix.script }}
