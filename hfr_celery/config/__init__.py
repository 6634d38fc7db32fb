"""Files and the environment, read into validated values."""
