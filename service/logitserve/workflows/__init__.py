"""Whole jobs, from files to a stored version or a scored file, whoever asks for them."""
