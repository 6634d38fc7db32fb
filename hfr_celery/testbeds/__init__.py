"""SSH: watching the machines, and making and removing reservations on them."""
