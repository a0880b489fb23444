# NSF-QA, zero-shot. The judge is a server on this machine: start tools/serve_llm.sh.
extends: dixtral.yaml
qa:
  folder: downloads/NSF-QA
  judge: openai:Qwen/Qwen3.6-27B
