# Stands in for the first challenge's baseline: VAD and clustering, fitted to the training set.
diarizer: {plugin: vad-cluster, train: {}}
embedder: wespeaker:pyannote/wespeaker-voxceleb-resnet34-LM
speakers: {min: 2, max: 2}
# The paper gives only DER for D1 to D4. Stage 5 needs a recognizer all the same.
asr: whisper:openai/whisper-small
