# VibeVoice-ASR-FT. Its DER is the paper's D5.
asr:
  plugin: vibevoice
  model: microsoft/VibeVoice-ASR-HF
  window: 60
  overlap: 40
  train:
    chunk: 60
    epochs: 1
    rate: 5e-5
    warmup: 0.03
    weight_decay: 0.01
    batch_size: 128
    fsdp: true
    activation_checkpointing: true
relink: false
