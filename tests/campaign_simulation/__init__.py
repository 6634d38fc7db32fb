"""Random campaigns, played through the core on a simulated clock with every invariant checked after each step."""
