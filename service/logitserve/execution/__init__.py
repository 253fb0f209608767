"""Where work runs and where blocks live: on threads, in memory, on disk or on Dask workers."""
