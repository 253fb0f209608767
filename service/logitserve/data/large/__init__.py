"""Rows that outgrow memory: blocks on local disk, or on the workers of a Dask cluster."""
