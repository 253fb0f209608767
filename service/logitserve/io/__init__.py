"""From bytes to batches of cells, and back."""
