name: weekly

on:
  schedule:
    - cron: "43 5 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        target: [prove, test-long, test-vm]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: ${{ matrix.target }}
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: reports-${{ matrix.target }}
          path: |
            results
            ${{ vars.BOOTGATE_UPLOAD_EVIDENCE != 'true' && '!results/**/evidence-*.tar.gz' || '' }}
            ${{ vars.BOOTGATE_UPLOAD_EVIDENCE != 'true' && '!results/**/console.log' || '' }}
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
