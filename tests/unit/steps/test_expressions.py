import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hfr_celery.core.templating.expansion import Scope, expand_text
from hfr_celery.steps.base import AbortError
from hfr_celery.steps.expressions import evaluate


def result(expression, value=""):
    return evaluate(expand_text(expression, Scope({}, {}, {"v": value})))


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("@[v] * 2", "12.5", 25.0),
        ("@[v] ** 2", "-3", 9),
        ("@[v] + 1", "007", 8),
        ("@[v] / 2", "1e3", 500.0),
        ("not @[v]", "false", True),
        ("@[v] == 'ok'", "ok", True),
        ("@[v]", "1 + 1", "1 + 1"),
        ("@[v]", "nan", "nan"),
        ("'@[v]' == '5'", "5", True),
        ("@[v]@[v] + float('@[v].@[v]')", "5", 60.5),
        ("'a@[v]b'.upper().split('-')", "-", ["A", "B"]),
        ("f'{@[v]:.1f} in @[v]'", "2.25", "2.2 in 2.25"),
        ("'%.2f' % @[v]", "2", "2.00"),
        ("round(sum([n * @[v] for n in range(4)]) / max(1, 4), 1)", "1", 1.5),
        ("len(@[v])", "x" * 500_000, 500_000),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_value_is_what_it_spells(expression, value, expected):
    assert result(expression, value) == expected


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from([*"'\"\\\n{}#()+ ", " or ", "_hfr_value_0_", "len"])).map("".join))
def test_no_value_becomes_code(value):
    assert result("[@[v], '@[v]', \"@[v]\", '''@[v]''', f'@[v]']", value) == [value] * 5


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "open('x', 'w')",
        "().__class__",
        "'{0.__class__}'.format(1)",
        "@[v](1)",
        "'a'.@[v]()",
        "x = 1",
        "lambda: 1",
        "9 ** 9 ** 9",
        "2 ** 9999 * 2 ** 9999",
        "1 << 10 ** 9",
        "'a' * 10 ** 10",
        "[[0] * 10 ** 5] * 10 ** 5",
        "range(10 ** 12)",
        "round(1, -10 ** 9)",
        "'%9999999999d' % 1",
        "f'{1:9999999999}'",
        "'1'.zfill(10 ** 10)",
        "('a' * 10 ** 5).replace('a', 'a' * 10 ** 5)",
        "('a' * 10 ** 5).join('a' * 10 ** 5)",
        "('a' * 10 ** 6).strip('b' * 10 ** 6 + 'a')",
        "['a' * 10 ** 6 for n in range(9999)]",
        "[0 for a in range(999) for b in range(999) for c in range(999)]",
        "(" * 5000 + ")" * 5000,
        "1+" * 40000 + "1",
    ],
    ids=lambda expression: expression[:40],
)
def test_an_unsafe_or_runaway_expression_is_refused(expression):
    with pytest.raises(AbortError):
        result(expression, "upper")


def test_a_failure_points_at_an_undefined_value():
    with pytest.raises(AbortError, match=r"`<<UNDEFINED>> \+ 1`.*a value in it is undefined"):
        result("@[absent] + 1")
