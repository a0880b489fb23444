# For overlapped speech, and for `hintt ask` and `hintt summarize` straight from the audio.
extends: dicow
asr: dixtral:BUT-FIT/Dixtral
