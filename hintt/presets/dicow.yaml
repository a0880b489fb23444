# For overlapped speech. DiariZen's weights are non-commercial.
diarizer: diarizen:BUT-FIT/diarizen-wavlm-large-s80-md
embedder: wespeaker:pyannote/wespeaker-voxceleb-resnet34-LM
asr: dicow:BUT-FIT/DiCoW_v3_3
