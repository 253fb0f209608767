"""Drift: what it finds, and what it costs."""
