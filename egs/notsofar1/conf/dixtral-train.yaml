# Dixtral assembled from Voxtral and DiCoW, and trained at the paper's settings.
extends: meetings.yaml
asr:
  plugin: dixtral
  model: mistralai/Voxtral-Mini-3B-2507
  dicow: BUT-FIT/DiCoW_v3_3_large
  train:
    rate: 6e-5
    warmup: 5000
    schedule: cosine
    steps: 20000
    batch_size: 32
    activation_checkpointing: true
