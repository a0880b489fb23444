# Needs no account and no GPU, and uses a GPU if there is one.
diarizer: vad-cluster
embedder: ge2e
asr: whisper:openai/whisper-small
