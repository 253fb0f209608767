"""Training from disk and on a cluster, and against Spark MLlib."""
