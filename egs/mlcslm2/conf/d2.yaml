# DiariZen as published, at its own settings. The paper does not say which checkpoint.
diarizer: diarizen:BUT-FIT/diarizen-wavlm-large-s80-md
embedder: wespeaker:pyannote/wespeaker-voxceleb-resnet34-LM
asr: whisper:openai/whisper-small
