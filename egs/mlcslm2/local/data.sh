#!/usr/bin/env bash
# Stage 1. Usage: data.sh CORPUS WORK_DIR [--locale-dir DIR]...
if [[ -z $1 ]]; then
  echo "stage 1 needs --corpus DIR: the folder that the MLC-SLM archives were unpacked in" >&2
  exit 2
fi
exec hintt prepare --work-dir "$2" "${@:3}" -- "$1"
