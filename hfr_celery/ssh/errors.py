"""Why a connection could not be opened, or was lost."""

from enum import Enum, auto

import asyncssh

from hfr_celery.core.model.host_keys import OfferedKey


class SshProblem(Enum):
    UNREACHABLE = auto()
    TURNED_AWAY = auto()  # closed before the login began, as a server does that has too many logins under way
    HOST_KEY = auto()
    LOGIN_FAILED = auto()  # the host was sent the login, so trying again often can lock the account
    BAD_SETTINGS = auto()  # a key or ~/.ssh/config cannot be used


class SshError(Exception):
    """Its text is a clause about the host, such as "it does not answer"."""

    def __init__(self, cause: SshProblem, text: str, offered_key: OfferedKey | None = None) -> None:
        super().__init__(text)
        self.cause, self.offered_key = cause, offered_key


def describe(error: BaseException) -> str:
    match error:
        case TimeoutError():
            return "it does not answer"
        case ConnectionRefusedError():
            return "it refuses connections"
        case asyncssh.ConnectionLost() | ConnectionResetError() | BrokenPipeError():
            return "it closed the connection"
        case OSError(strerror=str(text)):
            return text
    return str(error) or type(error).__name__
