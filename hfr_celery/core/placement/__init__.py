"""Which run gets which machine, and what is done on the machines."""
