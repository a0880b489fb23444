#!/usr/bin/env bash
# Stage 1. Usage: data.sh CORPUS WORK_DIR [--locale-dir DIR]...
set -euo pipefail
if [[ -z $1 ]]; then
  echo "stage 1 needs --corpus DIR; README.md says what it holds" >&2
  exit 2
fi
python "$(dirname "$0")/manifests.py" "$1" "$2/downloads/manifests"
exec hintt prepare --work-dir "$2" "${@:3}" -- "$2/downloads/manifests"
