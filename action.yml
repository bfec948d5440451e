name: bootgate
description: Block a Kubernetes node image that does not bootstrap, or that does so worse than the last.
inputs:
  candidate:
    description: The image, disk or stored report.json that wants to ship.
    required: true
  baseline:
    description: What ships today. Without it, the candidate must simply pass.
  profile:
    description: A built-in profile, or a file. An image runs kind-flannel by default; a stored report must fit the one given.
  suite:
    description: smoke, default or full. The default is full.
  waivers:
    description: A file of known problems that may ship.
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
    - name: Gate
      run: >-
        exec "$RUNNER_TEMP/bootgate/bin/bootgate" gate
        "--candidate=$CANDIDATE" "--out=$OUT" ${PROFILE:+"--profile=$PROFILE"}
        ${BASELINE:+"--baseline=$BASELINE"} ${SUITE:+"--suite=$SUITE"} ${WAIVERS:+"--waivers=$WAIVERS"}
      shell: bash
      env:
        CANDIDATE: ${{ inputs.candidate }}
        BASELINE: ${{ inputs.baseline }}
        PROFILE: ${{ inputs.profile }}
        SUITE: ${{ inputs.suite }}
        WAIVERS: ${{ inputs.waivers }}
        OUT: ${{ inputs.out }}
    - if: always()
      run: test ! -f "$OUT/gate.json" || cat "$OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"
      shell: bash
      env:
        OUT: ${{ inputs.out }}
    - if: always() && inputs.artifact != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        if-no-files-found: ignore
