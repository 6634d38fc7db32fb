"""The ways in which a step ends early."""


class SoftError(Exception):
    """The step went wrong. It gets `VerdictOnError`, and the next one runs."""


class AbortError(Exception):
    """The step cannot be done. As a soft error, but its values are dropped, and at top level no more steps run."""


class StoppedError(Exception):
    """The step ended early because the run was cancelled."""
