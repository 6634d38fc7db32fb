"""Collects the tests that attempts have left."""
