"""Opening SSH connections, for the watcher and for steps: the user's SSH settings, jump hosts and host keys."""
