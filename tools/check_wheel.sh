#!/usr/bin/env bash
# Install hintt away from the checkout, from a wheel and from a git URL, and transcribe with each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$(realpath "$(command -v "${UV:-uv}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$uv" build --quiet --out-dir dist "$root"
"$uv" venv --quiet --python "$root/.venv/bin/python"
for source in dist/*.whl "git+file://$root"; do
  "$uv" pip install --quiet --python .venv --reinstall-package hintt "$source"
  .venv/bin/hintt transcribe "$root/egs/mini/sample.opus" --asr whisper:openai/whisper-tiny >said.txt
  grep -i "apple trees" said.txt
done
