name: weekly

on:
  schedule:
    - cron: "43 5 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  prove:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: prove
      - run: make prove
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: evidence
          path: results
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14

  pins:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make install
      - run: .venv/bin/bootgate pins | tee pins.patch
        shell: bash
      - run: sed 's/^/    /' pins.patch >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: pins
          path: pins.patch
          overwrite: true
