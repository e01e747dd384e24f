"""The interfaces through which one service calls another."""
