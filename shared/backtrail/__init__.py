"""What two services, or outside users, need. The layers are listed in docs/architecture.md."""
