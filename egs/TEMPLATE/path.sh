# shellcheck shell=bash
# Source this, from anywhere, to use hintt's environment. It is built on first use.
HINTT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
if [[ -x $HINTT_ROOT/.venv/bin/hintt ]] || ! command -v hintt >/dev/null; then
  [[ -x $HINTT_ROOT/.venv/bin/hintt ]] || make -C "$HINTT_ROOT" install >&2
  PATH=$HINTT_ROOT/.venv/bin:$PATH
fi
export HINTT_LLM_SERVER=${HINTT_LLM_SERVER:-$HINTT_ROOT/tools/serve_llm.sh}
export HINTT_ROOT PATH LC_ALL=C PYTHONUTF8=1
