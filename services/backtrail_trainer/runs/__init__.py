"""What runs in a training process. Only this package and `data.rendering` need torch."""
