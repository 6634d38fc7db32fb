"""Celery's configuration. Redis holds the truth and a message is only a hint, so nothing relies on redelivery."""

import os
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import click
from celery import signals
from kombu import Exchange, Queue

from hfr_celery import queues
from hfr_celery.celery_settings.arguments import conceal_arguments
from hfr_celery.celery_settings.flower import secure_stock_flower
from hfr_celery.config.environment import Environment

_RESULTS_KEPT_FOR = 7 * 24 * 3600


def celery_url(redis_url: str) -> str:
    """Celery spells sockets, logins, databases and TLS's check of the certificate differently from redis-py."""
    parts = urlsplit(redis_url)
    query = dict(parse_qsl(parts.query))
    user, password = (quote(query.pop(key, ""), safe="") for key in ("username", "password"))
    user, password = parts.username or user, parts.password or password
    login = f"{user}:{password}@" if user or password else ""
    if parts.scheme == "unix":
        return f"redis+socket://{login}{parts.path}?virtual_host={query.get('db', 0)}"
    if parts.scheme == "rediss":
        query.setdefault("ssl_cert_reqs", "required")
    path = f"/{query.pop('db')}" if "db" in query else parts.path
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=login + host, path=path, query=urlencode(query)).geturl()


def _secure_stock_command() -> None:
    """Celery's own commands read HFR's settings before they act, through `-A hfr_celery` or celeryconfig.py."""
    context = click.get_current_context(silent=True)
    command = context and (context.invoked_subcommand or context.command.name)
    if command == "flower":
        secure_stock_flower()
    elif command == "call":
        signals.before_task_publish.connect(conceal_arguments)


def celery_settings() -> dict[str, Any]:
    _secure_stock_command()
    # These variables would override the settings below, and part the messages from the state.
    for variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{variable}", None)
    url = celery_url(Environment.read().store_url)
    return {
        "broker_url": url,
        # With ack emulation, a worker exits if Redis dies while it holds a message.
        "broker_transport_options": {"ack_emulation": False, "socket_timeout": 10, "socket_connect_timeout": 5},
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "result_backend": url,  # only for the requests; HFR's own tasks keep no result
        "result_expires": _RESULTS_KEPT_FOR,
        "task_queues": [Queue(name.value, Exchange(name.value), name.value) for name in queues.Queue],
        "task_routes": {task.value: {"queue": task.queue.value} for task in queues.Task},
        "worker_pool": queues.POOL,
        "worker_concurrency": queues.THREADS,
        "worker_prefetch_multiplier": 1,
        "worker_disable_prefetch": True,
        "worker_send_task_events": queues.EVENTS_ON_REQUEST not in os.environ,
        "worker_redirect_stdouts": False,
        "beat_scheduler": "hfr_celery.tasks.beat:TickScheduler",
    }
