#!/usr/bin/env bash
# Makes every published table and figure from the stored results: leaderboards/tables.sh [FOLDER]
set -euo pipefail
here=$(dirname "$0")
python "$here/../scripts/tables.py" "$here" "${1:-$here}" >/dev/null
