"""How long runs take, and when the campaign will end."""
