"""How to log in to a host."""

from dataclasses import dataclass, field

from hfr_celery.core.model.lab import SSH_PORT, address_of


@dataclass(frozen=True)
class Login:
    """What is left out comes from ~/.ssh/config. With no password or key, the user's SSH agent and keys are used."""

    host: str
    port: int | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    key_text: str | None = field(default=None, repr=False)
    key_file: str | None = None

    @property
    def address(self) -> str:
        """The name under which the host's key is pinned."""
        return address_of(self.host, self.port or SSH_PORT)
