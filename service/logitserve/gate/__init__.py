"""The promotion gate: whether a new version may go live with nobody watching."""
