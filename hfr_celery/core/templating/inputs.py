"""A run's variables, and the inputs and name that they make."""

import re
from collections.abc import Mapping

from hfr_celery.core.model.specs import Program
from hfr_celery.core.templating.expansion import Scope, descriptor_variables, expand, placeholders, texts_in
from hfr_celery.core.templating.secrecy import replace_secret_spans, secret_values
from hfr_celery.core.templating.secret_names import is_secret, is_secret_name, secret_spans

NAME_FIELD = re.compile(r"(?<!@)\{([^{}]*)\}")
_RELEASE = re.compile(r"rls([0-9]{4})")


def planned_variables(program: Program) -> dict[str, object]:
    """The variables that are the same for all runs of a plan entry."""
    return {
        **descriptor_variables(program.application, program.reservation_time, program.params),
        **program.secret_inputs,
    }


def set_secrets_aside(inputs: Mapping[str, list[str]]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The inputs with a variable in place of each secret that is written out, and those variables' values."""
    variables: dict[str, str] = {}

    def stand_in(secret: str) -> str:
        if any(placeholders(secret)):
            return secret
        variables[name := f"SecretInput{len(variables)}"] = secret
        return f"@{{{name}}}"

    def without_secrets(key: str, text: str) -> str:
        return stand_in(text) if is_secret(key, text) else replace_secret_spans(text, stand_in)

    suspect = (key for key, texts in inputs.items() if is_secret_name(key) or any(map(secret_spans, texts)))
    return {**inputs, **{key: [without_secrets(key, text) for text in inputs[key]] for key in suspect}}, variables


def params_used_as_secrets(written: object, params: Mapping[str, object]) -> dict[str, str]:
    """The parameters whose names look harmless, but which `written` puts where a secret belongs."""
    if not (params and any("@[Params." in text for text in texts_in(written))):
        return {}
    known = secret_values(params)
    markers = {key: f"hfrparam{index}x" for index, (key, value) in enumerate(params.items()) if str(value) not in known}
    found = " ".join(secret_values(expand(written, Scope({}, markers, {}))))
    return {f"SecretParameter_{key}": str(params[key]) for key, marker in markers.items() if marker in found}


def run_variables(node: str, repeat: int) -> dict[str, object]:
    return {"Node": node, "Iter0": repeat, "Iter1": repeat + 1}


def slice_variables(published: Mapping[str, object]) -> dict[str, object]:
    return dict.fromkeys(("SliceId", "DeployedSliceId"), published.get("DeployedSliceId"))


def run_name(template: str, inputs: Mapping[str, str], scope: Scope) -> str:
    parts = NAME_FIELD.split(template)
    parts[::2] = [expand(text, scope) if "@" in text else text for text in parts[::2]]
    parts[1::2] = [_short(inputs.get(key, "")) for key in parts[1::2]]
    return "".join(parts)


def _short(value: str) -> str:
    return match[1] if (match := _RELEASE.fullmatch(value)) else value
