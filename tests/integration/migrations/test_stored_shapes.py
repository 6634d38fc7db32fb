"""Records leave out their defaults, so a changed shape or default changes what stored data means."""

import json

import pytest
from msgspec import defstruct, inspect

from tests import stored_shapes

ADVICE = """A stored record has changed.
If its format has been released: raise FORMAT_VERSION, and add a migration in hfr_celery/store/migrations.
Then, or if it has not been released, note the new shapes with: python -m tests.stored_shapes"""


def test_the_stored_shapes_are_those_of_this_format():
    assert stored_shapes.SNAPSHOT.exists(), ADVICE
    assert stored_shapes.shapes() == json.loads(stored_shapes.SNAPSHOT.read_text()), ADVICE


@pytest.mark.parametrize("changed", [("prio", int, 6), ("prio", float, 5), ("rank", int, 5), ("prio", int)])
def test_a_changed_default_type_or_name_shows_however_deep_it_lies(changed):
    def shape(field):
        outer, found = defstruct("Outer", [("runs", dict[str, list[defstruct("Inner", [field])]])]), {}
        stored_shapes.describe(inspect.type_info(outer), found)
        return found

    assert shape(("prio", int, 5)) == shape(("prio", int, 5)) != shape(changed)
