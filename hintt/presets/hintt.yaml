# The HINTT paper's cascade with public checkpoints. DiariZen's weights are non-commercial.
# The LLM is a server on this machine: start tools/serve_llm.sh, or use --set llm=null.
diarizer: diarizen:BUT-FIT/diarizen-wavlm-large-s80-md
embedder: wespeaker:pyannote/wespeaker-voxceleb-resnet34-LM
asr: {plugin: qwen3-asr, model: Qwen/Qwen3-ASR-1.7B-hf, beam: 5}
routes:
  ur: {plugin: whisper, model: openai/whisper-large-v3, beam: 5}
  tl: {plugin: whisper, model: openai/whisper-large-v3, beam: 5}
llm: openai:Qwen/Qwen3.6-27B
