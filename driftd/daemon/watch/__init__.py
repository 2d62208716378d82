"""Follow changes between scheduled scans, by polls and partial scans."""
