"""All that depends on uvicorn's insides, which is why its version is pinned."""
