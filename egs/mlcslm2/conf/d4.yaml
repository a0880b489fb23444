# D3's segmenter with SimAMResNet100. README.md says where to get that model.
extends: d3.yaml
embedder: wespeaker:./downloads/voxblink2_samresnet100
