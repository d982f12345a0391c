#!/usr/bin/env bash
# Computes published results, one seed at a time: leaderboards/run.sh PART SEED...
# For the studies: leaderboards/run.sh studies
# PROFILE=quick or PROTOCOL=1 before the command replaces the standard profile or protocol 2.
# It resumes: cells in the pack, or in erasebench-out/published, run again only if their code changed.
set -euo pipefail
cd "$(dirname "$0")"
parts="categorical|continuous|vector|confounders|inside|discovery|red-team|best"
if ! [[ "${1:-} ${2:+seed}" =~ ^(($parts)\ seed|studies\ )$ ]]; then
  echo "Usage: $0 $parts SEED..., or $0 studies" >&2
  exit 2
fi
part=$1
out=${OUT:-../erasebench-out/published}/$part
mkdir -p "$part"
python ../scripts/unpack.py "$part" "$out"

run() {
  erasebench run --first-seed "$seed" --seeds 1 --jobs 2 --out "$out" "$@" >/dev/null ||
    [ $? = 1 ] # A failed cell is a result too.
}

standard() {
  run --suite "$part" --profile "${PROFILE:-standard}" --protocol "${PROTOCOL:-2}" "${@/#/--dataset=}"
}

discovery() {
  standard
  if [ "$seed" = 1 ]; then run --suite discovery; fi # Only quick tries finders with few labels.
}

best() {
  audit=(--max-rows 6000 --metric={leakage,retention,linear-leakage,fit-seconds})
  audit+=(--attacker={linear,quadratic,kernel,neighbours,vote:both_views=true,trees,mlp})
  run --suite best/minilm-words.yaml "${audit[@]}"
  run --suite categorical --dataset minilm-words --eraser={drop-in,transport} "${audit[@]}"
  run --suite categorical --dataset={glove-840b,glove-50d,bios} "${audit[@]}" \
    --eraser={drop-in,transport,mimic,mute,leace,rlace,mance++}
}

red-team() {
  for kind in categorical continuous vector; do
    run --suite "red-team/$kind.yaml" --profile "${PROFILE:-standard}" --plugin red-team/cheats.py
  done
}

if [ "$part" = studies ]; then
  for study in alignment-measures umap objectives two-dimensions ablate-{lambda,r,sigma} kernels \
    layers scrubbing; do
    erasebench study "$study" --protocol 1 --jobs 2 --out "$out" >/dev/null
    cp "$out/studies/$study.json.gz" studies
  done
fi

for seed in "${@:2}"; do
  case $part in
    best | discovery | red-team) "$part" ;;
    # Time is saved by leaving out datasets, and never by cutting an eraser's budget.
    categorical) standard glove-{840b,50d} minilm-words dialect-tweets bios adult colored-{digits,mnist} ;;
    continuous) standard synthetic crimes ;;
    vector) standard hatexplain jigsaw-gender ;;
    inside) standard number-pythia-70m:pairs=150 ;;
    confounders) standard spoken-digits translations{,-aligned}:sentences=600 cell-lines ;;
  esac
  erasebench pack "$out" --out "$part/results.jsonl.gz"
done
