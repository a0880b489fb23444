# S2 with SpecAugment.
extends: s2.yaml
asr:
  train: {spec_augment: true}
