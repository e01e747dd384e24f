"""Adapters that give RL trainers the teacher's reward with lambda intact. See docs/trainers.md."""
