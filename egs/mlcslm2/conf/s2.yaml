# D4, then Qwen3-ASR-FT.
extends: d4.yaml
asr:
  plugin: qwen3-asr
  model: Qwen/Qwen3-ASR-1.7B-hf
  beam: 5
  train: {rate: 5e-5, batch_size: 128, epochs: 5, micro_batch: 8, activation_checkpointing: true}
cascade: {margin: 0}
