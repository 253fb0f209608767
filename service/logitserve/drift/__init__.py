"""Whether rows differ from training's by more than chance, and by enough to matter.

Rows are reduced to counts that add up, so files and a server's workers share all of this code.
"""
