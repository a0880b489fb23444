"""Audio, corpora, manifests and transcript formats."""
