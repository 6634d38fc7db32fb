"""The GitHub Actions API."""
