"""Fetches one file over HTTP, within limits of size and time. GitHub's token never comes near this."""

import threading
import time
from typing import IO
from urllib.parse import urlsplit

import requests
import urllib3

from hfr_celery.result_files.limits import MAX_DOWNLOAD, MB, TooLargeError

_TIMEOUTS = (5, 30)
_LONGEST = 30 * 60
_HEADERS = {"User-Agent": "hfr_celery", "Accept-Encoding": "gzip"}  # the readers unpack that, within their limits


class DownloadError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # None: no whole answer came


def shown(url: str) -> str:
    """Without its login and its query, either of which may be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def download(url: str, target: IO[bytes], stopping: threading.Event) -> None:
    """Leaves `target` at its start."""
    deadline = time.monotonic() + _LONGEST
    try:
        with requests.get(url, headers=_HEADERS, timeout=_TIMEOUTS, stream=True, hooks={"response": _drop}) as reply:
            if reply.status_code != 200:
                raise DownloadError(f"the server answered {reply.status_code}", reply.status_code)
            _check_size(int(length) if (length := reply.headers.get("Content-Length", "")).isdecimal() else 0)
            while chunk := reply.raw.read1(MB, decode_content=False):
                target.write(chunk)
                _check_size(target.tell())
                if stopping.is_set() or time.monotonic() > deadline:
                    raise DownloadError("the download did not end in time")
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise DownloadError(f"no whole answer came ({type(error).__name__})") from None
    target.seek(0)


def _check_size(size: int) -> None:
    if size > MAX_DOWNLOAD:
        raise TooLargeError(f"one is larger than the limit of {MAX_DOWNLOAD // MB:,} MB")


def _drop(reply: requests.Response, **_: object) -> None:
    if reply.is_redirect:
        reply.close()  # requests would read all of a redirect's body, however long
