"""The methods of each family of resources that do more than store a body."""
