# One model of 8 B parameters. Speakers are linked across its windows by their voices.
asr: vibevoice:microsoft/VibeVoice-ASR-HF
embedder: ge2e
relink: true
