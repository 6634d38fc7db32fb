"""Campaigns: reading any of them, finishing and keeping them, and applying an edited plan."""
