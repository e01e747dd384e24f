"""Mixtures, SFT and GRPO."""
