"""Text classification beside scikit-learn, fastText and sentence-transformers."""
