extends: laptop
asr: whisper:openai/whisper-tiny
speakers: {min: 2, max: 2}
