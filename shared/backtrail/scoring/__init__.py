"""Exact match, token F1 and EviBack's equations: pure functions."""
