import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hfr_celery.core.templating.expansion import Scope, descriptor_variables, expand, placeholders
from hfr_celery.core.templating.secrecy import is_secret_name, mask, secret_values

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


@pytest.mark.parametrize("name", ["Password", "db_passwd", "X-API-Key", "apikey", "accessToken", "SSHPrivateKey"])
def test_a_secret_is_known_by_a_whole_word_in_its_name(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ["max_tokens", "Key", "Keys", "secretary", "VerdictOnPass", "author"])
def test_a_similar_name_is_no_secret(name):
    assert not is_secret_name(name)


def test_secrets_are_found_at_any_depth():
    value = {"a": [{"token": "t1"}], "secret": {"pin": 1234, "on": True, "none": ""}, "user": "ann"}
    assert secret_values(value) == {"t1", "1234"}


@pytest.mark.parametrize(
    ("text", "secrets", "masked"),
    [
        ("abcd abcdef", ["abcd", "abcdef"], "*** ***"),
        ("got xyz123", ["Bearer xyz123"], "got ***"),
        ("line two", ["line one\nline two"], "***"),
        (r"{'p': 'a\\bcd'}", [r"a\bcd"], "{'p': '***'}"),
        ("a banana", ["a"], "*** banana"),
        ("text", [""], "text"),
    ],
)
def test_a_secret_is_masked_however_it_is_spelled(text, secrets, masked):
    assert mask(text, secrets) == masked
