"""The rules. Nothing here touches Redis, Celery, the network or a clock: the time is an argument."""
