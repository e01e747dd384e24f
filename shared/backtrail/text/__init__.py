"""Words, sentences, overlap and leak checks: pure functions of text."""
