#!/usr/bin/env bash
# Makes the site and every published page from the stored results: leaderboards/tables.sh [FOLDER]
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here}
python "$here/../scripts/tables.py" "$here" "$out" >/dev/null
