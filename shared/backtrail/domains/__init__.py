"""Domains: each plug-in holds the reader, cues and prompts for one kind of artifact."""
