"""The shapes of all stored records. `python -m tests.stored_shapes` notes them for the present format."""

import importlib
import json
import pkgutil
from enum import Enum
from pathlib import Path

import msgspec
from msgspec import inspect

import hfr_celery
from hfr_celery.core.model.records import Record
from hfr_celery.store.keys import FORMAT_VERSION

SNAPSHOT = Path(__file__).parent / "integration" / "migrations" / f"shapes_{FORMAT_VERSION}.json"


def shapes():
    """Every Record, and every struct and enum that is in one."""
    source = Path(hfr_celery.__file__).parent
    for module in pkgutil.walk_packages(hfr_celery.__path__, "hfr_celery."):
        file = source.parent.joinpath(*module.name.split(".")).with_suffix(".py")
        if not module.ispkg and "Record" in file.read_text():
            importlib.import_module(module.name)
    found = {}
    for record in _subclasses(Record):
        if record.__module__.startswith("hfr_celery."):
            describe(inspect.type_info(record), found)
    return dict(sorted(found.items()))


def _subclasses(kind):
    return [each for child in kind.__subclasses__() for each in (child, *_subclasses(child))]


def describe(kind, found):
    """The type as a short text. Named types go into `found`."""
    if isinstance(kind, inspect.EnumType):
        found[kind.cls.__name__] = sorted(member.value for member in kind.cls)
        return kind.cls.__name__
    if hasattr(kind, "fields"):
        name = kind.cls.__name__
        if name not in found:
            found[name] = None  # it may be inside itself
            fields = [_field(field, found) for field in kind.fields]
            is_array = getattr(kind, "array_like", isinstance(kind, inspect.NamedTupleType))
            found[name] = {"array": fields} if is_array else {"object": sorted(fields)}
        return name
    parts = [getattr(kind, name) for name in ("key_type", "value_type", "item_type") if hasattr(kind, name)]
    parts += [*getattr(kind, "item_types", ()), *getattr(kind, "types", ())]
    inside = [describe(part, found) for part in parts] + [repr(value) for value in getattr(kind, "values", ())]
    return type(kind).__name__.removesuffix("Type") + (f"[{', '.join(inside)}]" if inside else "")


def _field(field, found):
    text = f"{field.encode_name}: {describe(field.type, found)}"
    if field.required:
        return text
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return f"{text} = {msgspec.json.encode(default.value if isinstance(default, Enum) else default).decode()}"


if __name__ == "__main__":
    SNAPSHOT.write_text(json.dumps(shapes(), indent=1) + "\n")
    print(f"Wrote {SNAPSHOT}")
