"""Generative error correction."""
