import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hfr_celery.core.templating.expansion import Scope, descriptor_variables, expand, placeholders

VECTORS = json.loads((Path(__file__).parent / "vectors" / "expansion.json").read_text(encoding="utf-8"))


def vector_scope():
    context = VECTORS["context"]
    variables = {
        "ExecutionId": context["execution_id"],
        "TempFolder": context["temp_folder"],
        "SliceId": context["slice_id"],
        "DeployedSliceId": context["slice_id"],
        "TapFolder": context["tap_folder"],
        "TapResults": context["tap_results"],
        **descriptor_variables(context["application"], context["reservation_time"], context["params"]),
        **context["flow"],
    }
    return Scope(variables, context["params"], context["published"])


@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: ascii(case["template"])[:50])
def test_a_vector_expands_as_labelled(case):
    assert expand(case["template"], vector_scope()) == case["expected"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text("@[]{}:.Nx\n"))
def test_an_inserted_value_is_never_expanded_again(value):
    assert expand("<@[x]@{N}>", Scope({"N": value}, {}, {"x": value})) == f"<{value}{value}>"


@pytest.mark.parametrize("unit", ["@[", "@{", "@[@{x", "@{xxxx"])
def test_a_megabyte_of_unclosed_placeholders_stays_as_written(unit):
    text = unit * 500_000
    assert expand(text, Scope({}, {}, {})) == text


def test_expanded_text_is_a_plain_string():
    assert type(expand("@[x]", Scope({}, {}, {"x": 1}))) is str


def test_placeholders_tell_their_group_key_and_default():
    found = [(each.group, each.key, each.default) for each in placeholders("@{Node} @[a] @[Params.b.c:] @[Env.d:e:f]")]
    assert found == [(None, "Node", None), ("Publish", "a", None), ("Params", "b.c", ""), ("Env", "d", "e:f")]


@pytest.mark.parametrize(("minutes", "spelled"), [(None, "0 0"), (7.0, "7 420"), (4.1, "4.1 246"), (0.01, "0.01 0.6")])
def test_whole_reservation_times_have_no_decimal_point(minutes, spelled):
    scope = Scope(descriptor_variables(None, minutes, {}), {}, {})
    assert expand("@{ReservationTime} @{ReservationTimeSeconds}", scope) == spelled
