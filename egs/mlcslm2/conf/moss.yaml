# Not in the paper: MOSS-Transcribe-Diarize, tuned on ten-minute chunks.
extends: moss
asr:
  train: {chunk: 600, epochs: 1, rate: 2e-5, batch_size: 16, activation_checkpointing: true}
speakers: {min: 2, max: 2}
