#!/usr/bin/env bash
# The one stage driver. A recipe's run.sh calls it as: stages.sh RECIPE_FOLDER OPTION...
# shellcheck disable=SC2034  # Most options are read by name, from passed_on.
set -euo pipefail

usage() {
  cat <<'END'
Usage: run.sh [OPTION VALUE]...

Stages: 1 data preparation   2 silence masking   3 diarization fine-tuning
        4 ASR fine-tuning    5 decoding          6 error correction   7 scoring

  --stage N, --stop-stage M   run N to M, inclusive (1 to 7)
  --corpus DIR                the folder that holds the splits, for stage 1
  --config YAML               the system
  --work-dir DIR              holds data/, dump/ and exp/ (the recipe's folder)
  --tag NAME                  the folder in exp/ (named for the config and the changes to it)
  --test-sets "dev eval"      the sets to decode and score (dev)
  --locales "ja th"           the locales to decode and score (all)
  --train-locales "ja th"     the locales to train on (all)
  --locale-dir DIR            further locale files
  --diarizer SPEC, --embedder SPEC, --asr SPEC, --llm SPEC
                              another plugin: NAME or NAME:MODEL
  --set KEY=VALUE             any other setting, such as asr.beam=5
  --nj N                      parallel jobs (1); results do not depend on it
  --ngpu N                    GPUs to train on (all); 0 keeps every stage on the CPU
  --slurm YAML                run the jobs on Slurm with these settings (see cmd.sh)
END
}

recipe=$(cd "$1" && pwd)
shift
for argument; do
  case $argument in -h | --help) usage && exit ;; esac
done
# shellcheck source=utils/options.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../utils/options.sh"

stage=1 stop_stage=7 corpus='' config='' work_dir=$recipe nj=1 ngpu='' slurm=''
tag='' test_sets='' locales='' train_locales='' diarizer='' embedder='' asr='' llm=''
declare -a set=() locale_dir=()
passed_on="config work_dir tag test_sets locales train_locales diarizer embedder asr llm nj ngpu slurm"
[[ ! -d $recipe/conf/locales ]] || locale_dir=(--locale-dir "$recipe/conf/locales")
parse_options "stage stop_stage corpus set locale_dir $passed_on" "$@"
require_number stage 1 7
require_number stop_stage "$stage" 7
require_number nj 1 10000
require_number_or_empty() { [[ -z ${!1} ]] || require_number "$@"; }
require_number_or_empty ngpu 0 10000
[[ -e $config || ! -e $recipe/$config ]] || config=$recipe/$config

# shellcheck source=egs/TEMPLATE/path.sh
. "$recipe/path.sh"
# shellcheck source=egs/TEMPLATE/cmd.sh
. "$recipe/cmd.sh"
case $backend in
  local) ;;
  slurm) slurm=${slurm:-$recipe/conf/slurm.yaml} ;;
  *) die "cmd.sh: the backend is local or slurm, not '$backend'" ;;
esac

experiment=(${set[@]+"${set[@]}"} ${locale_dir[@]+"${locale_dir[@]}"})
for name in $passed_on; do
  [[ -z ${!name} ]] || experiment+=("--${name//_/-}=${!name}")
done

wanted() {
  ((stage <= $1 && $1 <= stop_stage)) && echo "Stage $1: $2" >&2
}

hintt check --stages "$stage" "$stop_stage" "--corpus=$corpus" "${experiment[@]}"
if wanted 1 "data preparation"; then
  "$recipe/local/data.sh" "$corpus" "$work_dir" ${locale_dir[@]+"${locale_dir[@]}"}
fi
if wanted 2 "silence masking"; then
  hintt mask "${experiment[@]}"
fi
if wanted 3 "diarization fine-tuning"; then
  hintt train-diarizer "${experiment[@]}"
fi
if wanted 4 "ASR fine-tuning"; then
  hintt train-asr "${experiment[@]}"
fi
if wanted 5 "decoding"; then
  hintt decode "${experiment[@]}"
fi
if wanted 6 "error correction"; then
  hintt correct "${experiment[@]}"
fi
if wanted 7 "scoring"; then
  hintt report "${experiment[@]}"
fi
