# The published DiCoW v3.3.
extends: meetings.yaml
asr: dicow:BUT-FIT/DiCoW_v3_3
