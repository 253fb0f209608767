"""What the server counts, and its Prometheus text. No label comes from a request."""
