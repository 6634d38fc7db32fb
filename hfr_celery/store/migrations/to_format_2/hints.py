"""The messages that HFR had sent to itself."""

from hfr_celery.store.migrations.draft import Draft


def drop_queued_hints(draft: Draft) -> None:
    """Their tasks have other names and arguments now, and the next tick makes up for them. Users' requests stay."""
    draft.delete("hfr.tick", "hfr.control", "hfr.export", "hfr.steps")
