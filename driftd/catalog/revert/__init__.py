"""What `revert` may write, when it must not, and which permissions it needs."""
