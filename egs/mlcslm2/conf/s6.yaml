# D4, then Whisper-FT.
extends: d4.yaml
asr:
  plugin: whisper
  model: openai/whisper-large-v3
  beam: 5
  train: {rate: 5e-6, batch_size: 128, epochs: 2, activation_checkpointing: true, pack: false}
cascade: {margin: 0}
