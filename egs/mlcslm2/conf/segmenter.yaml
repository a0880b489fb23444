# A small DiariZen-style segmenter, trained from random weights on a processor.
extends: laptop.yaml
asr: whisper:openai/whisper-tiny
diarizer:
  plugin: diarizen
  model: null
  step: 0.1
  overlap: false
  threshold: 0.6
  min_cluster_size: 40
  train:
    scratch: {wavlm_src: wavlm_mini, attention_in: 64, ffn_hidden: 128, num_head: 2, num_layer: 2}
    chunk: 3
    shift: 2
    rate: 2e-3
    wavlm_rate: 2e-3
    warmup: 0.05
    schedule: cosine
    epochs: 8
    micro_batch: 16
    precision: float32
