#!/usr/bin/env bash
# Copies what this use of the action wrote in $OUT to $WORK/publish. The folder may also hold an
# earlier run's verdict, and a step that failed may have left that in place.
set -euo pipefail

mkdir "$WORK/publish"
[ -d "$OUT" ] || exit 0
cd -- "$OUT"
held_back=(! -name 'evidence-*.tar.gz' ! -name console.log)
[ "${UPLOAD_EVIDENCE,,}" != true ] || held_back=()
find . -type f -cnewer "$WORK/started" "${held_back[@]}" -exec cp --parents -t "$WORK/publish" {} +
[ ! -f "$WORK/publish/gate.json" ] || cat "$WORK/publish/summary.md" >>"$GITHUB_STEP_SUMMARY"
