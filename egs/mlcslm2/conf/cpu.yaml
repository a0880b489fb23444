# All seven stages on two cores, with small real models.
extends: laptop.yaml
diarizer: {train: {}}
asr:
  model: openai/whisper-tiny
  beam: 5
  train:
    epochs: 2
    rate: 5e-5
    batch_size: 8
    micro_batch: 2
    warmup: 0.1
    spec_augment: true
    pack: false  # N-best lists are made turn by turn.
llm: transformers:HuggingFaceTB/SmolLM2-135M-Instruct
gec: {piece: 3000, context: 2}
