# DiariZen-FT.
extends: d2.yaml
speakers: {min: 2, max: 2}
diarizer:
  window: 64
  overlap: false  # The labels have none.
  clustering: ahc
  threshold: 0.7
  min_cluster_size: 16
  train:
    chunk: 64
    shift: 48
    wavlm_rate: 1e-5
    rate: 1e-4
    weight_decay: 0.01
    batch_size: 16
    epochs: 30
    patience: 5
    average: 3
    activation_checkpointing: true
