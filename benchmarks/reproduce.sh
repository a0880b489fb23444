#!/usr/bin/env bash
# Every long measurement in docs/ and the RESULTS.md files. It takes many hours on two cores.
# HINTT_CORPUS holds the recordings that docs/accuracy.md describes.
set -euo pipefail
cd "$(dirname "$0")/.."
corpus=$(realpath "${HINTT_CORPUS:?name the folder of test recordings}")
work=$PWD/benchmarks/work PATH=$PWD/.venv/bin:$PATH
mkdir -p "$work"

python benchmarks/compare.py "$corpus/mlcslm-mini/dev"
python benchmarks/compare.py "$corpus/mlcslm-mini/dev" --runs 1 --beams --num-speakers 2
mkdir -p "$work/clip" && cp "$corpus"/real/calls/phone-sample.* "$work/clip"
python benchmarks/compare.py "$work/clip"
python benchmarks/compare.py "$corpus/real"
python benchmarks/compare.py "$corpus/real/calls"
python benchmarks/compare.py "$corpus/real/meetings"
python benchmarks/compare.py "$corpus/mlcslm-mini/dev" --diarize-only
python benchmarks/models.py
python benchmarks/limits.py
python benchmarks/verbs.py
python benchmarks/speakers.py "$corpus/utterances/index.tsv"

mlcslm() { egs/mlcslm2/run.sh --corpus "$corpus/mlcslm-mini" --work-dir "$work/mlcslm" "$@"; }
mlcslm --config conf/segmenter.yaml
mlcslm --config conf/cpu.yaml
mlcslm --config conf/thai.yaml --locales th --train-locales th
mlcslm --config conf/thai.yaml --locales th --set asr.train=null --tag thai-untuned

for part in no:train yes:dev; do
  awk -F '\t' -v OFS='\t' -v root="$corpus/utterances/" -v held="${part%:*}" \
    'NR == 1; $5 ~ /^LibriSpeech/ && $8 == held { $1 = root $1; print }' \
    "$corpus/utterances/index.tsv" >"$work/${part#*:}.tsv"
done
[[ -d $work/hour ]] ||
  hintt simulate "$work/dev.tsv" --out "$work/hour" --count 1 --seconds 3600 --overlap 0 --speakers 4
python benchmarks/compare.py "$work/hour" --runs 1

[[ -d $work/mixtures ]] || egs/notsofar1/local/mixtures.sh "$work"/{train,dev}.tsv "$work/mixtures"
for config in cascade-cpu dicow-cpu; do
  egs/notsofar1/run.sh --corpus "$work/mixtures" --work-dir "$work/meetings" --test-sets eval \
    --config "conf/$config.yaml"
done
for system in cascade-cpu dicow-cpu; do
  model=()
  [[ $system == dicow-cpu ]] && model=(--asr "dicow:$(echo "$work"/meetings/exp/models/dicow-*/model)")
  hintt transcribe "$corpus/real/meetings" --preset "egs/notsofar1/conf/$system.yaml" "${model[@]}" \
    --diarizer "rttm:$corpus/real/meetings" --language en --out "$work/$system"
  hintt score --ref "$corpus/real/meetings" --hyp "$work/$system" --normalizer chime8
done
