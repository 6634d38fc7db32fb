"""Celery tasks. They only pass their arguments on to the service layer."""
