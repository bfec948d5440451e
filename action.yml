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
    description: smoke, default or full. The default is that of bootgate.yaml, or full, also for stored reports and shards.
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
    description: The name under which this run's reports are uploaded; unique in the run. Empty for none.
    default: bootgate
  upload-evidence:
    description: Set it to true to also upload the evidence bundles and consoles, which hold the nodes' logs.
  prepare-runner:
    description: Load kernel modules, install mmdebstrap and open /dev/kvm with sudo. Set it to false on a machine that you keep.
    default: "true"
runs:
  using: composite
  steps:
    - id: start
      run: |
        work=$(mktemp -d -p "$RUNNER_TEMP")
        touch "$work/started"
        echo "work=$work" >> "$GITHUB_OUTPUT"
        echo "artifact=$ARTIFACT${SHARD:+-shard-${SHARD%%/*}}" | head -n 1 >> "$GITHUB_OUTPUT"
      shell: bash
      env:
        ARTIFACT: ${{ inputs.artifact }}
        SHARD: ${{ inputs.shard }}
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
        path: ${{ steps.start.outputs.work }}/shards
    - name: Gate
      run: exec bash "$GITHUB_ACTION_PATH/.github/gate.sh"
      shell: bash
      env:
        BOOTGATE: ${{ runner.temp }}/bootgate/bin/bootgate
        DOWNLOADS: ${{ steps.start.outputs.work }}/shards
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
        UPLOAD_EVIDENCE: ${{ inputs.upload-evidence }}
    - if: always() && steps.start.outcome == 'success'
      run: bash "$GITHUB_ACTION_PATH/.github/publish.sh"
      shell: bash
      env:
        OUT: ${{ inputs.out }}
        WORK: ${{ steps.start.outputs.work }}
        UPLOAD_EVIDENCE: ${{ inputs.upload-evidence }}
    - if: always() && steps.start.outcome == 'success' && inputs.artifact != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.start.outputs.artifact }}
        path: ${{ steps.start.outputs.work }}/publish
        if-no-files-found: ignore
