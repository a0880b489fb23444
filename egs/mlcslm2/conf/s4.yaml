# The submitted system: S3 with generative error correction.
extends: s3.yaml
llm: openai:Qwen/Qwen3.6-27B
