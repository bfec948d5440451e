# Known problems that do not turn the nightly matrix red. docs/gate.md describes the keys.
waivers: []
