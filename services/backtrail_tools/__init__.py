"""Corpora and their indexes; the search, open and extract tools."""
