"""Normalisers, metrics and tables."""
