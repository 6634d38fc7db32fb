"""A run's variables, and the inputs and name that they make."""

import re
from collections.abc import Mapping

from hfr_celery.core.model.runs import Program
from hfr_celery.core.templating.expansion import Scope, descriptor_variables, expand, placeholders
from hfr_celery.core.templating.secrecy import is_secret_name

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

    def stand_in(text: str) -> str:
        if text.lower() in ("", "true", "false") or any(placeholders(text)):
            return text
        variables[name := f"SecretInput{len(variables)}"] = text
        return f"@{{{name}}}"

    return {key: [*map(stand_in, texts)] if is_secret_name(key) else texts for key, texts in inputs.items()}, variables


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
