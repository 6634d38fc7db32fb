"""HFR on one host: the private Redis, and the supervision of its processes."""
