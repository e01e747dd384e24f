"""The pages in which people read trajectories."""
