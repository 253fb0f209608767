"""The HTTP service under load, beside other model servers. All of it stays on loopback."""
