# What the other configs share.
diarizer: diarizen:BUT-FIT/diarizen-wavlm-large-s80-md
embedder: wespeaker:pyannote/wespeaker-voxceleb-resnet34-LM
asr: whisper:openai/whisper-large-v3
mask: false
score: {normalizer: chime8, metric: cpwer}
