"""How a run goes from the queue to its end."""
