"""For each type, every attribute that the provider lets a user set: how it is compared, or why it is not."""
