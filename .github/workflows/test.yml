name: test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: test
      - run: make test
      # `make test` runs it only as root, in an engine of its own.
      - run: make example
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: evidence
          path: results
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14
