"""Curves and pairs beside gradient boosting."""
