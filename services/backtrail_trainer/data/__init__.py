"""Mixtures: from trajectories and chats to tokens and masks."""
