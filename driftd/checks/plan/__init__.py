"""The checks of `check-plan`, which judge a plan before it is applied."""
