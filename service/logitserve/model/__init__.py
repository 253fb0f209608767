"""What a trained model is. Needs NumPy, but no training library."""
