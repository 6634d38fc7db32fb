"""All state, in Redis. Only this package knows the keys."""
