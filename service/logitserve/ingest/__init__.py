"""From files and arrays to Blocks in Shards."""
