# Gives every stage something to do. It shows the machinery, and is too small to learn from.
extends: mini.yaml
diarizer: {train: {}}
asr:
  beam: 2
  train: {epochs: 2, batch_size: 4, rate: 1e-5, spec_augment: true, save_steps: 2}
llm: transformers:HuggingFaceTB/SmolLM2-135M-Instruct
