#!/usr/bin/env bash
# Computes the published results, one seed at a time: leaderboards/run.sh tuned|defaults SEED...
# It resumes from erasebench-out/published, and replaces the pack of that part.
set -euo pipefail
cd "$(dirname "$0")"
part=$1
out=${OUT:-../erasebench-out/published}/$part

run() {
  erasebench run --first-seed "$seed" --seeds 1 --jobs 2 --out "$out" "$@" \
    --metric leakage --metric retention --metric linear-leakage --metric fit-seconds >/dev/null ||
    [ $? = 1 ] # A failed cell is a result too.
}

tuned() {
  for dataset in minilm-words glove-50d synthetic; do
    run --suite "tuned/$dataset.yaml" --max-rows 6000
  done
  untuned=(--eraser transport --eraser kram --max-rows 6000)
  run --suite categorical --dataset minilm-words --dataset glove-50d "${untuned[@]}"
  run --suite continuous --dataset synthetic "${untuned[@]}"
}

defaults() {
  small=(--all-pairs --max-rows 1500 --metric task-score)
  run --suite categorical "${small[@]}" --dataset={dialect-tweets,bios,adult,colored-digits,colored-mnist}
  run --suite continuous "${small[@]}" --dataset={crimes,adult-age}
  run --suite vector "${small[@]}" --dataset={synthetic-vector,hatexplain,jigsaw-gender}
}

for seed in "${@:2}"; do
  "$part"
  erasebench pack "$out" --out "$part/results.jsonl.gz"
done
