"""Typed records that pass between services and into the store."""
