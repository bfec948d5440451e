name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      shards:
        description: Runners for each cell. The variable BOOTGATE_SHARDS sets it for every night.
        type: number

permissions:
  contents: read

concurrency:
  group: nightly-${{ github.ref }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      cells: ${{ steps.list.outputs.cells }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make install
      - id: list
        run: >-
          .venv/bin/bootgate matrix list --json --shards "${SHARDS:-1}"
          | sed 's/^/cells=/' >> "$GITHUB_OUTPUT"
        shell: bash
        env:
          SHARDS: ${{ inputs.shards || vars.BOOTGATE_SHARDS }}

  cell:
    needs: plan
    name: ${{ matrix.job }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    continue-on-error: ${{ !matrix.blocking }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cells) }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: ${{ matrix.cache }}
      - run: >-
          .venv/bin/bootgate matrix run "$CELL" ${SHARD:+"--shard=$SHARD"}
          --deadline 70m --waivers .github/waivers.yaml
        # Each short of the next limit, so that a report is still written and uploaded.
        timeout-minutes: 80
        env:
          CELL: ${{ matrix.name }}
          SHARD: ${{ matrix.shard }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: cell-${{ matrix.job }}
          path: |
            results/matrix/cells
            ${{ vars.BOOTGATE_UPLOAD_EVIDENCE != 'true' && '!results/**/evidence-*.tar.gz' || '' }}
            ${{ vars.BOOTGATE_UPLOAD_EVIDENCE != 'true' && '!results/**/console.log' || '' }}
          overwrite: true
          retention-days: 14

  summary:
    needs: cell
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make install
      - uses: actions/download-artifact@v8
        # A cell whose report does not arrive is shown as missing.
        continue-on-error: true
        with:
          pattern: cell-*
          merge-multiple: true
          path: results/matrix/cells
      - uses: actions/cache/restore@v6
        with:
          path: results/matrix/history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - run: .venv/bin/bootgate matrix merge --suite full --waivers .github/waivers.yaml
      - if: always()
        run: cat results/matrix/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        run: .venv/bin/bootgate matrix trend
      # Saved on a red night too: its green cells are tomorrow's comparison.
      - if: always()
        uses: actions/cache/save@v6
        with:
          path: results/matrix/history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: summary
          path: |
            results/matrix/matrix.json
            results/matrix/summary.md
            results/matrix/trend.html
          overwrite: true
