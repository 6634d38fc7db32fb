"""Variables, their expansion, and the secrets among them."""
