"""Where notifications go."""

import logging
import re
from typing import Any

from hfr_celery.config.environment import secret
from hfr_celery.config.settings import Settings
from hfr_celery.errors import InputError


def notification_urls(settings: Settings) -> list[str]:
    return [url.get_secret_value() for url in settings.notify] + secret("HFR_NOTIFY").split()


def notifiers(settings: Settings) -> list[Any]:
    """One Apprise object for each URL. The URLs hold secrets, so errors tell only their place."""
    if not (urls := notification_urls(settings)):
        return []
    try:
        import apprise
    except ImportError:
        raise InputError("notifications need Apprise: install HFR with its `notify` extra") from None
    logging.getLogger("apprise").propagate = False  # its messages can hold parts of the URLs
    found = []
    for place, url in enumerate(urls, 1):
        found.append(apprise.Apprise())
        if not found[-1].add(url):
            scheme = match[0] if (match := re.match(r"\w+://", url)) else "no scheme"
            raise InputError(f"notification URL {place} ({scheme}) is not one that Apprise understands")
    return found
