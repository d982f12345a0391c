#!/usr/bin/env bash
# Computes the published results, one seed at a time: leaderboards/run.sh PART SEED...
# For the studies: leaderboards/run.sh studies
# Cells that are stored here or in erasebench-out/published run again only if their code changed.
set -euo pipefail
cd "$(dirname "$0")"
case "${1:-} ${2:+seed}" in
  "categorical seed" | "continuous seed" | "vector seed" | "discovery seed" | "tuned seed") ;;
  "red-team seed" | "paper seed" | "confounders seed" | "inside seed" | "best seed" | "studies ") ;;
  *)
    echo "Usage: $0 categorical|continuous|vector|discovery|confounders|inside|best|tuned|red-team|paper SEED..., or $0 studies" >&2
    exit 2
    ;;
esac
part=$1
out=${OUT:-../erasebench-out/published}/$part
protocol=$([[ $part =~ ^(red-team|paper|confounders|inside|best)$ ]] && echo 2 || echo 1)
mkdir -p "$part"
python ../scripts/unpack.py "$part" "$out"

run() {
  erasebench run --protocol "$protocol" --first-seed "$seed" --seeds 1 --jobs 2 --out "$out" "$@" >/dev/null ||
    [ $? = 1 ] # A failed cell is a result too.
}

tuned() {
  audit=(--max-rows 6000 --metric={leakage,retention,linear-leakage,fit-seconds})
  for dataset in minilm-words glove-50d synthetic; do
    run --suite "tuned/$dataset.yaml" "${audit[@]}"
    if [ "$seed" = 1 ]; then run --suite "tuned/$dataset.yaml" "${audit[@]}" --sweep 3; fi
  done
  untuned=(--eraser transport --eraser kram "${audit[@]}")
  run --suite categorical --dataset minilm-words --dataset glove-50d "${untuned[@]}"
  run --suite continuous --dataset synthetic "${untuned[@]}"
}

best() {
  audit=(--max-rows 6000 --metric={leakage,retention,linear-leakage,fit-seconds})
  audit+=(--attacker={linear,quadratic,kernel,neighbours,vote:both_views=true,trees,mlp})
  run --suite best/minilm-words.yaml "${audit[@]}"
  run --suite categorical --dataset minilm-words --eraser={drop-in,transport} "${audit[@]}"
  run --suite categorical --dataset={glove-840b,glove-50d,bios} "${audit[@]}" \
    --eraser={drop-in,transport,mimic,mute,leace,rlace,mance++}
}

discovery() {
  run --suite discovery --profile standard
  if [ "$seed" = 0 ]; then run --suite discovery; fi
}

red-team() {
  for kind in categorical continuous vector; do
    run --suite "red-team/$kind.yaml" --plugin red-team/cheats.py
  done
}

paper() {
  run --suite categorical --dataset glove-840b --dataset dialect-tweets
  run --suite continuous --dataset synthetic --dataset crimes
}

if [ "$part" = studies ]; then
  for study in alignment-measures umap objectives two-dimensions ablate-{lambda,r,sigma} kernels \
    layers scrubbing; do
    erasebench study "$study" --protocol "$protocol" --jobs 2 --out "$out" >/dev/null
    cp "$out/studies/$study.json.gz" studies
  done
fi

for seed in "${@:2}"; do
  case $part in
    best | tuned | discovery | red-team | paper) "$part" ;;
    confounders | inside) run --suite "$part" ;;
    *) run --suite "$part" --profile standard ;;
  esac
  erasebench pack "$out" --out "$part/results.jsonl.gz"
done
