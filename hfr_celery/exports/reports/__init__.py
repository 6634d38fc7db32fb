"""A campaign's results, for people and for CI servers."""
