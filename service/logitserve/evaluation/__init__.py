"""Quality figures, and drift in files."""
