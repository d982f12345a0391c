#!/usr/bin/env bash
# Computes the published results, one seed at a time: leaderboards/run.sh PART SEED...
# It resumes from erasebench-out/published, and replaces the pack of that part.
set -euo pipefail
cd "$(dirname "$0")"
part=$1
out=${OUT:-../erasebench-out/published}/$part

run() {
  erasebench run --first-seed "$seed" --seeds 1 --jobs 2 --out "$out" "$@" >/dev/null ||
    [ $? = 1 ] # A failed cell is a result too.
}

tuned() {
  audit=(--max-rows 6000 --metric={leakage,retention,linear-leakage,fit-seconds})
  for dataset in minilm-words glove-50d synthetic; do
    run --suite "tuned/$dataset.yaml" "${audit[@]}"
  done
  untuned=(--eraser transport --eraser kram "${audit[@]}")
  run --suite categorical --dataset minilm-words --dataset glove-50d "${untuned[@]}"
  run --suite continuous --dataset synthetic "${untuned[@]}"
}

for seed in "${@:2}"; do
  if [ "$part" = tuned ]; then tuned; else run --suite "$part" --profile standard; fi
  erasebench pack "$out" --out "$part/results.jsonl.gz"
done
