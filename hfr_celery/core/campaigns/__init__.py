"""The rules of campaigns: beginning, changing and finishing one, and its gates."""
