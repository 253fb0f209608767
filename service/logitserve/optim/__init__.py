"""Optimisers and preconditioners. They see an objective, never a file or a cluster."""
