# NSF-QA, after tuning on its training questions and summaries.
extends: qa.yaml
asr:
  train:
    questions: downloads/NSF-QA
    transcripts: false
    steps: null
    epochs: 1
    rate: 4e-5
    warmup: 0.05
    activation_checkpointing: true
