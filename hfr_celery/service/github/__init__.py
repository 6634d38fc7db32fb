"""The requests to GitHub that runs need."""
