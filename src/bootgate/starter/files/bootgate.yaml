# Defaults for `bootgate gate` and the other commands. Paths are relative to this file.
profile: ci/profile.yaml
suite: full
# tests: [ci/tests]
baseline: ci/baseline.json
waivers: ci/waivers.yaml
