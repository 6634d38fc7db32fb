"""What HFR knows of hosts' SSH keys. An address is `host:port`, and a key is named by its fingerprint."""

from typing import NamedTuple, Protocol


class Pin(NamedTuple):
    fingerprint: str
    by_person: bool = False  # accepted with `hfr testbed trust`, and not merely the first that was met


class OfferedKey(NamedTuple):
    address: str
    fingerprint: str


class Pins(Protocol):
    """The pinned keys, which the watcher and the steps share."""

    def pinned(self, address: str) -> Pin | None: ...

    def pin_first(self, address: str, fingerprint: str) -> str:
        """Returns the key that is pinned now, which is another if somebody was quicker."""

    def note_refused(self, key: OfferedKey) -> None:
        """Remember it, so that a person can accept that very key."""
