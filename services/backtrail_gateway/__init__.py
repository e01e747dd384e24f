"""The REST API for batches and their trajectories."""
