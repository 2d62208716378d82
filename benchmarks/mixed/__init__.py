"""An estate with the mix of services that public repositories have."""
