"""Item 7 of a Form 10-K, rebuilt from the rest of the filing."""
