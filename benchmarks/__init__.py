"""Times HFR through its own interfaces, on the simulated lab. `make bench` runs it."""
