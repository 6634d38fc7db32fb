"""Reads the files that test tools write. They are untrusted, so time and memory are bounded throughout."""
