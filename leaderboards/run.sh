#!/usr/bin/env bash
# Computes published results, one seed at a time: leaderboards/run.sh PART SEED...
# For the studies: leaderboards/run.sh studies
# A suite with a tuned ranking gets its standard tables from scripts/tuned_ranking.py instead.
# With PROFILE=quick before the command, it computes the part's quick tables.
# It resumes: cells in the pack, or in erasebench-out/published, run again only if their code
# or libraries changed.
set -euo pipefail
cd "$(dirname "$0")"
parts="categorical|continuous|vector|confounders|inside|discovery|red-team|best|paper"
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

quick() {
  run --suite "$part"
  # The datasets that need no large download get every eraser too, so that anyone can get a rank.
  if [ "$part" = categorical ]; then
    run --suite "$part" --dataset={minilm-words,colored-digits}
    # These say who meets a limit on leakage on sentences and on a table.
    run --suite "$part" --dataset={happydb,adult} --eraser={random,leace,inlp,rlace,mimic,mute} \
      --eraser={farm,kram,transport,drop-in,mingle,certified,certified-task}
  fi
}

best() {
  audit=(--max-rows 6000 --metric={leakage,retention,linear-leakage,fit-seconds})
  run --suite best/minilm-words.yaml "${audit[@]}"
  run --suite categorical --dataset minilm-words --eraser={drop-in,transport} "${audit[@]}"
  run --suite categorical --dataset={glove-840b,glove-50d,bios} "${audit[@]}" \
    --eraser={drop-in,transport,mimic,mute,leace,rlace,mance++}
}

paper() {
  run --suite categorical --profile paper --dataset={glove-840b,dialect-tweets}
  run --suite continuous --profile paper
  run --suite vector --profile paper --dataset={hatexplain,jigsaw-gender}
}

red-team() {
  for kind in categorical continuous vector; do
    run --suite "red-team/$kind.yaml" --profile "${PROFILE:-standard}" --plugin red-team/cheats.py
  done
}

if [ "$part" = studies ]; then
  for study in alignment-measures umap objectives two-dimensions rounding-noise \
    ablate-{lambda,r,sigma} kernels layers scrubbing; do
    erasebench study "$study" --jobs 2 --out "$out" >/dev/null
    cp "$out/studies/$study.json.gz" studies
  done
fi

for seed in "${@:2}"; do
  case $part-${PROFILE:-standard} in
    best-* | paper-* | red-team-*) "$part" ;;
    *-quick) quick ;;
    discovery-* | inside-*) run --suite "$part" --profile standard ;;
    *) echo "Run: python scripts/tuned_ranking.py $part" >&2 && exit 2 ;;
  esac
  erasebench pack "$out" --out "$part/results.jsonl.gz"
done
