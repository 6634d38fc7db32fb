"""Tells apart the runs that have one name."""

from collections.abc import Mapping

from hfr_celery.core.model.specs import Spec


def unnamed_inputs(spec: Spec) -> dict[str, str]:
    """Those that neither its name nor its node shows."""
    return {key: value for key, value in spec.inputs.items() if key != "node" and key not in spec.named_inputs}


def label(inputs: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in inputs.items())
