# Stage 4 alone, on two cores: add --locales th --train-locales th.
extends: laptop.yaml
asr:
  model: openai/whisper-tiny
  train: {epochs: 4, rate: 5e-5, batch_size: 2, warmup: 0.1, spec_augment: true}
