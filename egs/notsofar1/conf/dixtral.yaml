# The published Dixtral.
extends: meetings.yaml
asr: dixtral:BUT-FIT/Dixtral
