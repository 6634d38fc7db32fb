"""The export files, and reports."""
