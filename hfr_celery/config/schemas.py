"""JSON Schemas of the files that users write, for their editors."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from hfr_celery.config.descriptor import Descriptor
from hfr_celery.config.plan import Plan
from hfr_celery.config.settings import Settings
from hfr_celery.config.testbed_file import Topology
from hfr_celery.config.testcases import TestCaseFile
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


def schema_of(kind: str) -> dict[str, Any]:
    schema = _MODELS[kind].model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema}
