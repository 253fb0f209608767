"""Losses, the objective, the choice of penalty, and the recipe that joins them."""
