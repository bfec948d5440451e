name: bootgate
description: Block a Kubernetes node image that would fail in production, or that does worse than the last.
inputs:
  candidate:
    description: The image, disk or stored report.json that wants to ship. Leave it out with `shards`.
  baseline:
    description: What ships today. Without it, the candidate must simply pass.
  profile:
    description: A built-in profile, or a file. An image runs kind-flannel by default; a stored report must fit the one given.
  suite:
    description: smoke, default or full. The default is full.
  waivers:
    description: A file of known problems that may ship.
  tests:
    description: Your own tests, to run beside the suite. One file or folder a line.
  fail-fast:
    description: Set it to true to stop at the first thing that blocks.
  rollout:
    description: Set it to true to also replace the baseline's nodes with the candidate's.
  bisect:
    description: Set it to true to find the change that blocks the candidate.
  jobs:
    description: How many clusters run at once. The default is as many as the runner can carry.
  timeout-scale:
    description: Stretches every deadline, for a slow runner.
  deadline:
    description: Such as 50m. It should be short of the job's own limit.
  shard:
    description: Such as 2/4. Runs only that part of the candidate's suite, and uploads it.
  shards:
    description: The number of shards that earlier jobs ran. Merges them, and gates the result.
  out:
    description: The folder for gate.json, the reports and the evidence.
    default: results
  artifact:
    description: The name under which that folder is uploaded; unique in the run. Empty for none.
    default: bootgate
  prepare-runner:
    description: Load kernel modules, install mmdebstrap and open /dev/kvm with sudo. Set it to false on a machine that you keep.
    default: "true"
runs:
  using: composite
  steps:
    - if: inputs.prepare-runner == 'true'
      run: sh "$GITHUB_ACTION_PATH/.github/prepare-runner.sh"
      shell: bash
    - name: Install bootgate
      run: |
        python3 -m venv "$RUNNER_TEMP/bootgate"
        "$RUNNER_TEMP/bootgate/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
      shell: bash
    - if: inputs.shards != ''
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.artifact }}-shard-*
        path: ${{ runner.temp }}/bootgate-shards
    - id: name
      run: echo "artifact=$ARTIFACT${SHARD:+-shard-${SHARD%%/*}}" | head -n 1 >> "$GITHUB_OUTPUT"
      shell: bash
      env:
        ARTIFACT: ${{ inputs.artifact }}
        SHARD: ${{ inputs.shard }}
    - name: Gate
      run: exec bash "$GITHUB_ACTION_PATH/.github/gate.sh"
      shell: bash
      env:
        BOOTGATE: ${{ runner.temp }}/bootgate/bin/bootgate
        DOWNLOADS: ${{ runner.temp }}/bootgate-shards
        CANDIDATE: ${{ inputs.candidate }}
        BASELINE: ${{ inputs.baseline }}
        PROFILE: ${{ inputs.profile }}
        SUITE: ${{ inputs.suite }}
        WAIVERS: ${{ inputs.waivers }}
        TESTS: ${{ inputs.tests }}
        FAIL_FAST: ${{ inputs.fail-fast }}
        ROLLOUT: ${{ inputs.rollout }}
        BISECT: ${{ inputs.bisect }}
        JOBS: ${{ inputs.jobs }}
        TIMEOUT_SCALE: ${{ inputs.timeout-scale }}
        DEADLINE: ${{ inputs.deadline }}
        SHARD: ${{ inputs.shard }}
        SHARDS: ${{ inputs.shards }}
        OUT: ${{ inputs.out }}
        ARTIFACT: ${{ inputs.artifact }}
    - if: always()
      run: test ! -f "$OUT/gate.json" || cat "$OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"
      shell: bash
      env:
        OUT: ${{ inputs.out }}
    - if: always() && inputs.artifact != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.name.outputs.artifact }}
        path: ${{ inputs.out }}
        if-no-files-found: ignore
