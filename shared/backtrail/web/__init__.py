"""What every HTTP service has: guards, JSON errors, health and metrics."""
