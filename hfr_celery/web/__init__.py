"""The board, its JSON API, and the endpoints for monitoring."""
