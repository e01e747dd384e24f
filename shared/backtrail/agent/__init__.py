"""The agent's tools and its transcript, in each call format."""
