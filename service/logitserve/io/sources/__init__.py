"""From files of each format to batches of Arrow columns, as they were saved."""
