# Conditions Whisper tiny on two cores, with the corpus that local/mixtures.sh makes.
extends: cascade-cpu.yaml
asr:
  plugin: dicow
  model: openai/whisper-tiny
  train:
    steps: 700
    batch_size: 4
    rate: 1e-4
    fddt_rate: 4e-3
    warmup: 30
    mask_noise: false
    save_steps: 100
