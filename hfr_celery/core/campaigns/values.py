"""The values that a whole plan shares: its parameters, and its constants, such as a build that is written out."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec


def constants_of(specs: Iterable[Spec]) -> dict[str, str]:
    """The inputs that have one value throughout, and likewise the ref."""
    values: dict[str, str] = {}
    varying = {"node"}
    for spec in specs:
        for key, value in _written(spec).items():
            if values.setdefault(key, value) != value:
                varying.add(key)
    return {key: values[key] for key in sorted(values.keys() - varying)}


def with_constants(campaign: Campaign, runs: Iterable[Run], constants: dict[str, str]) -> Campaign:
    """With those of a plan that is applied. It remembers the ones that change, by which an old value is known later."""
    before = campaign.constants or constants_of(run.spec for run in runs if not run.excluded)
    past = dict(campaign.past_constants)
    for key, value in constants.items():
        if (old := before.get(key, value)) != value:
            past[key] = sorted({*past.get(key, ()), old, value})
    return replace(campaign, constants=constants, past_constants=past)


def breaks_constants(spec: Spec, campaign: Campaign) -> bool:
    """One of its inputs has a value that it has nowhere in the campaign's plan."""
    return not (spec.inputs | campaign.constants).items() >= spec.inputs.items()


def other_params(spec: Spec, params: Mapping[str, str]) -> tuple[str, ...]:
    """Those with which it was planned, and which have another value in `params`. Each reads like build=rc1."""
    return tuple([f"{key}={value}" for key, value in spec.params.items() if params.get(key, value) != value])


def other_values(spec: Spec, campaign: Campaign) -> tuple[str, ...]:
    """Its other parameters, and the constants that have changed since, unless that is through those parameters."""
    params = other_params(spec, campaign.params)
    if not campaign.past_constants:
        return params
    constants = (
        f"{key}={value}"
        for key, value in _written(spec).items()
        if value in campaign.past_constants.get(key, ())
        and campaign.constants.get(key, value) != value
        and not (params and key in spec.param_inputs)
    )
    return (*params, *constants)


def _written(spec: Spec) -> dict[str, str]:
    return {"ref": spec.ref, **spec.inputs} if spec.ref else spec.inputs
