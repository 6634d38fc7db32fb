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
        ("2+@[v].0", "7", 9.0),
        ("1+@[v].0>3", "4", True),
        ("[0.@[v], 1@[v], @[v].@[v], @[v]e2, 1e-@[v], .@[v], @[v].]", "5", [0.5, 15, 5.5, 500.0, 1e-5, 0.5, 5.0]),
        ("3-@[v].5", "-1", 4.5),
        ("'10.@[v].0.@[v] and @[v].0'", "7", "10.7.0.7 and 7.0"),
        ("@[v].upper() + @[v].endswith('k') * '!'", "ok", "OK!"),
        ("'{} frames lost'.format(@[v])", "2", "2 frames lost"),
        ("'{0:.{1}f} {x[1]!r:>4}'.format(@[v], 1, x=['a', 'b'])", "2.26", "2.3  'b'"),
        ("'@[v]: {}'.format(1)", "a", "a: 1"),
        ("format(@[v], '03d') + f'{@[v]!s:<2}|'", "7", "0077 |"),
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
        "'{0[0].real}'.format([1])",
        "'{0:{1.real}}'.format(1, 2)",
        "'{:{}}'.format(1, 10 ** 9)",
        "('{0}' * 10 ** 5).format('a' * 10 ** 5)",
        "(1).format()",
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
