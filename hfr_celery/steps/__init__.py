"""Runs the steps of test cases, and those around a workflow."""
