"""Images, and the compose file run as plain processes."""
