"""Whose fault a refused dispatch is. GitHub tells only in the words of its message."""

import re
from enum import Enum, auto

from hfr_celery.config.workflow_file import ID_INPUTS
from hfr_celery.github.errors import RefusedError

_ABOUT_INPUTS = re.compile(r"unexpected inputs|required input|for input|inputs are too large|'inputs", re.IGNORECASE)


class Blame(Enum):
    OLD_SERVER = auto()
    ID_INPUT = auto()
    INPUTS = auto()
    REF = auto()
    WORKFLOW = auto()  # or the token's rights: anything that the next run would meet too


def is_unknown_ref(error: RefusedError) -> bool:
    return error.message.lower().startswith(("no commit found", "no ref found"))


def blame(error: RefusedError, id_input: str) -> Blame:
    if "return_run_details" in error.message:
        return Blame.OLD_SERVER
    if is_unknown_ref(error):
        return Blame.REF
    if error.status == 422 and "failed to parse workflow" not in error.message and _ABOUT_INPUTS.search(error.message):
        named = set(re.findall(r"[\w-]+", error.message))
        return Blame.ID_INPUT if named & {id_input, *ID_INPUTS} else Blame.INPUTS
    return Blame.WORKFLOW
