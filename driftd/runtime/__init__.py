"""Plumbing that knows nothing of Terraform or Google: time limits, rate limits, retries, threads and logs."""
