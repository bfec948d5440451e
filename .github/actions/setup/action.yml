name: Set up bootgate
description: Prepare the runner, restore downloads, and install this checkout.
inputs:
  cache:
    description: Jobs that download the same things share this name.
    required: true
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        cache: pip
        cache-dependency-path: constraints.txt
    - uses: actions/cache@v6
      with:
        path: ~/.cache/bootgate
        key: bootgate-${{ runner.arch }}-${{ inputs.cache }}-${{ hashFiles('clusters/versions.yaml') }}
    - run: .github/prepare-runner.sh
      shell: bash
    - run: make install
      shell: bash
