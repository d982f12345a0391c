#!/usr/bin/env bash
# Makes every published table and figure from the stored results: leaderboards/tables.sh [FOLDER]
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
shopt -s nullglob
export LC_COLLATE=C # For the order of files.

for part in tuned categorical continuous vector discovery; do
  mkdir -p "$out/$part"
  {
    printf '# %s\n\nMade by `tables.sh`. Read [how far these go](../README.md#how-far-these-go).\n\n' "$part"
    erasebench leaderboard "$here/$part" --format md --figures "$work/$part"
    for figure in "$work/$part"/*.svg; do
      printf '\n![%s](%s)\n' "$(basename "$figure" .svg)" "$(basename "$figure")"
    done
  } >"$out/$part/README.md"
done

# One process for all studies, since loading their plugins takes longer than drawing them.
python - "$work" "$here"/studies/*.json.gz >/dev/null <<'PYTHON'
import sys
from pathlib import Path

from erasebench.cli.main import main

for file in sys.argv[2:]:
    study = Path(file).name.removesuffix(".json.gz")
    if main(["study", study, "--from", file, "--out", sys.argv[1]], standalone_mode=False):
        sys.exit(1)
PYTHON
for measurements in "$here"/studies/*.json.gz; do
  study=$(basename "$measurements" .json.gz)
  cat "$work/studies/$study.md"
  printf '\n![%s](%s.svg)\n\n' "$study" "$study"
done >"$work/studies.md"
mkdir -p "$out/studies"
cp "$work/studies.md" "$out/studies/README.md"

for figure in "$work"/*/*.svg; do
  cp "$figure" "$out/${figure#"$work"/}"
done
