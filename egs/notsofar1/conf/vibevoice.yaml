# VibeVoice-ASR, untuned, hearing up to an hour at once. It diarizes for itself.
extends: meetings.yaml
diarizer: null
embedder: null
asr: {plugin: vibevoice, model: microsoft/VibeVoice-ASR-HF, window: 3600}
