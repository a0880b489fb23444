#!/usr/bin/env bash
# Serve a chat model with vLLM on this machine alone, split over its GPUs, with thinking off.
# Usage: serve_llm.sh [MODEL [PORT [VLLM_OPTION...]]]
# vLLM holds torch at an older release, so it gets an environment of its own, built on first use.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
model=${1:-Qwen/Qwen3.6-27B} port=${2:-8000} environment=$tools/vllm/.venv

if ! command -v nvidia-smi >/dev/null; then
  echo "vLLM needs an NVIDIA GPU; use --set llm.url=URL or --llm transformers:MODEL" >&2
  exit 1
fi
if [[ ! -x $environment/bin/vllm ]]; then
  uv=$(command -v uv || echo "$tools/uv/bin/uv")
  "$uv" venv --allow-existing --python 3.14 "$environment"
  "$uv" pip install --no-config --python "$environment" 'vllm>=0.36,<0.37'
fi

# The attention heads divide only among a power of two.
gpus=$("$environment/bin/python" -c 'import torch; print(1 << torch.cuda.device_count().bit_length() >> 1)')
export VLLM_NO_USAGE_STATS=1 VLLM_HOST_IP=127.0.0.1
[[ -z ${HINTT_API_KEY:-} ]] || export VLLM_API_KEY=$HINTT_API_KEY
exec "$environment/bin/vllm" serve "$model" --host 127.0.0.1 --port "$port" \
  --tensor-parallel-size "$gpus" --max-model-len 32768 --language-model-only \
  --default-chat-template-kwargs '{"enable_thinking": false}' "${@:3}"
