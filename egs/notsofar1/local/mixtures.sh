#!/usr/bin/env bash
# The corpus for conf/dicow-cpu.yaml. Usage: mixtures.sh TRAIN_CUTS DEV_CUTS CORPUS
# The two lists share no speaker. Some of the second's mixtures choose the epoch, and others score.
set -euo pipefail
hintt simulate "$1" --out "$3/train/Mixtures" --count 1200 --seconds 18 --overlap 0.4 --seed 0
hintt simulate "$2" --out "$3/dev/Mixtures" --count 8 --seconds 40 --overlap 0.3 --seed 1
hintt simulate "$2" --out "$3/eval/Mixtures" --count 30 --seconds 40 --overlap 0.3 --seed 2
