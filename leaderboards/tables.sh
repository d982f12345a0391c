#!/usr/bin/env bash
# Makes every published table and figure from the packs: leaderboards/tables.sh [FOLDER]
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here}

for part in tuned defaults; do
  mkdir -p "$out/$part"
  erasebench leaderboard "$here/$part" --format md >"$out/$part/README.md"
done
figures=$(mktemp -d)
erasebench leaderboard "$here/tuned" --figures "$figures" >/dev/null
cp "$figures"/*.svg "$out/tuned"
rm -r "$figures"
