# Stage 4 alone, on two cores: add --locales th --train-locales th.
extends: laptop.yaml
asr:
  model: openai/whisper-tiny
  train: {epochs: 3, rate: 3e-5, batch_size: 4, micro_batch: 2, warmup: 0.1, spec_augment: true}
