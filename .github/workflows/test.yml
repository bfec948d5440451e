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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: test
      - run: make test
      # `make test` boots an image of its own making; this boots kindest/node.
      - run: make smoke
      # `make test` runs it only as root, in an engine of its own.
      - run: make example
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: reports
          path: |
            results
            ${{ vars.BOOTGATE_UPLOAD_EVIDENCE != 'true' && '!results/**/evidence-*.tar.gz' || '' }}
            ${{ vars.BOOTGATE_UPLOAD_EVIDENCE != 'true' && '!results/**/console.log' || '' }}
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14

  python:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      matrix:
        # The oldest and the newest that the README claims.
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: make test-quick
