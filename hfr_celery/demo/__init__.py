"""The scene that `hfr demo` plays on the simulated lab."""
