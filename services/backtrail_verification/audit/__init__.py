"""Measuring the verifier: sound traces, known damage, and what catches it."""
