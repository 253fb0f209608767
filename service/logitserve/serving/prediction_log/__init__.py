"""A record of each row and its answer. A thread writes it, so that no reply waits for the disk."""
