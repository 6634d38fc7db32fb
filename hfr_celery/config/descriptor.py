"""ELCM's experiment descriptor: which test cases to run, and with which parameters."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, FailFast, Field

from hfr_celery.config.document import MAX_ITEMS, Document, Unquoted, read_bytes, typed
from hfr_celery.config.validation import FileModel, Name, OrEmptyList, validate
from hfr_celery.errors import Fault, InputError

_Names = Annotated[list[Name], FailFast(), OrEmptyList]
_Parameters = Annotated[
    dict[str, Any], BeforeValidator(lambda value: {} if value is None else typed(value, lossless=True))
]


class Descriptor(FileModel):
    """An experiment's inputs. Every key is optional."""

    application: str | None = Field(None, alias="Application")
    """The value of @{Application}."""
    reservation_time: float | None = Field(None, alias="ReservationTime", ge=0, le=1e8, allow_inf_nan=False)
    """Minutes. If positive, it is an experiment's time limit."""
    parameters: _Parameters = Field(default_factory=dict, alias="Parameters")
    """The values of @[Params.key]."""
    test_cases: _Names = Field(default_factory=list, alias="TestCases")
    """Names of the test cases to run."""
    ues: _Names = Field(default_factory=list, alias="UEs")
    """Names of the user equipment whose steps run with the test cases."""
    automated: bool = Field(True, alias="Automated")
    """If false, the experiment runs no steps and waits for ReservationTime."""

    # These concern ELCM's portal and slice manager, and have no effect here.
    version: Any = Field(None, alias="Version")
    experiment_type: Any = Field(None, alias="ExperimentType")
    slice: Any = Field(None, alias="Slice")
    network_services: Any = Field(None, alias="NSs")
    exclusive_execution: Any = Field(None, alias="ExclusiveExecution")
    scenario: Any = Field(None, alias="Scenario")
    remote: Any = Field(None, alias="Remote")
    remote_descriptor: Any = Field(None, alias="RemoteDescriptor")
    extra: Any = Field(None, alias="Extra")

    def warning(self) -> str | None:
        """Names the keys that ask for something that HFR will not do."""
        asked = {
            "Slice": self.slice,
            "NSs": self.network_services,
            "Scenario": self.scenario,
            "Remote": self.remote,
            "RemoteDescriptor": self.remote_descriptor,
            "ExclusiveExecution": str(self.exclusive_execution).lower() == "true",
        }
        if not (keys := [f"'{key}'" for key, value in asked.items() if value]):
            return None
        subject = f"{', '.join(keys[:-1])} and {keys[-1]} have" if keys[1:] else f"{keys[0]} has"
        return (
            f"the descriptor's {subject} no effect: HFR deploys nothing, calls no other lab, and reserves only a node"
        )


def read_descriptor(path: Path) -> Descriptor:
    try:
        data = json.loads(read_bytes(path), object_pairs_hook=_mapping, parse_float=Unquoted)
        json.dumps(data, ensure_ascii=False).encode()  # JSON's escapes can spell half a character
        return validate(Descriptor, Document(str(path), data))
    except json.JSONDecodeError as error:
        fault = Fault(str(path), error.lineno, f"not valid JSON: {error.msg}")
    except UnicodeError:
        fault = Fault(str(path), None, "not UTF-8 text; save the file as UTF-8")
    except ValueError as error:
        fault = Fault(str(path), None, str(error))
    except RecursionError:
        fault = Fault(str(path), None, "is nested too deeply")
    raise InputError(fault)


def parse_params(pairs: Iterable[str]) -> dict[str, str]:
    """The values of `--param KEY=VALUE` options. The last one of a key wins."""
    params = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise InputError(f"--param takes KEY=VALUE, such as branch=rls2606, and '{key or '='}' is not that")
        params[key] = value
    return params


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > MAX_ITEMS:
        raise ValueError(f"an object has more than the limit of {MAX_ITEMS:,} keys")
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"'{repeated[0]}' is repeated")
    return dict(pairs)
