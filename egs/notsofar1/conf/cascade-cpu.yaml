# What dicow-cpu.yaml is compared with: the same Whisper on the same turns, one turn at a time.
extends: meetings.yaml
diarizer: rttm:reference
embedder: null
asr: whisper:openai/whisper-tiny
cascade: {pack: false}
