"""The small engine: a local Hugging Face model, for machines with no model server."""
