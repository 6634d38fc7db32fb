"""JSON Schemas of the files that users write, for their editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from hfr_celery.config.descriptor import Descriptor
from hfr_celery.config.plan import Plan
from hfr_celery.config.settings import Settings
from hfr_celery.config.testbed_file import Topology
from hfr_celery.config.testcases import TestCaseFile
from hfr_celery.config.validation import FileModel
from hfr_celery.config.waivers import WaiversFile

_MODELS: dict[str, type[BaseModel]] = {
    "settings": Settings,
    "plan": Plan,
    "topology": Topology,
    "testcase": TestCaseFile,
    "descriptor": Descriptor,
    "waivers": WaiversFile,
}


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # An editor reads `ref: 26.10` as a number, and HFR as the text that was typed.
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found, model = super().model_schema(schema), schema["cls"]
        for name, text in _field_docstrings(model).items():
            found["properties"][model.model_fields[name].alias or name]["description"] = text
        return found


def _field_docstrings(model: type[BaseModel]) -> dict[str, str]:
    """pydantic's own option would read these on every import, which adds 0.05 s to each command."""
    sources = (inspect.getsource(base) for base in reversed(model.__mro__) if issubclass(base, FileModel))
    docstrings = {}
    for source in sources:
        for neighbours in pairwise(ast.iter_child_nodes(ast.parse(source).body[0])):
            match neighbours:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docstrings[name] = inspect.cleandoc(text)
    return docstrings


def schema_of(kind: str) -> dict[str, Any]:
    schema = _MODELS[kind].model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema}
