"""From embeddings and frame scores to speaker turns."""
