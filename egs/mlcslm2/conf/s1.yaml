# The second challenge's baseline: VibeVoice-ASR with LoRA, at the settings of its official example.
extends: s5.yaml
asr:
  train:
    lora: {rank: 16, alpha: 32, dropout: 0.05}
    rate: 1e-4
    epochs: 3
    fsdp: false
