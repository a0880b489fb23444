# One model of 0.9 B parameters. For more than 90 minutes, add --set relink=true.
asr: moss:hf-audio/MOSS-Transcribe-Diarize-HF
embedder: ge2e
