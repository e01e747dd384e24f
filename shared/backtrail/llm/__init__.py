"""The model client: validation, retries, capacity and the call journal."""
