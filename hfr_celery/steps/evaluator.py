"""simpleeval's restricted evaluator, with one budget for the time and memory of a whole expression."""

import ast
import functools
import operator
import re
import string
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any

import simpleeval

BUDGET = 20_000_000  # every intermediate result costs about its size in bytes
MAX_BITS = 10_000
_ITEM_COST = 32
_MAX_DIGITS = 1000
_HUGE_WIDTH = re.compile(r"[0-9]{4}|\*")
_PERCENT_FIELD = re.compile(r"%(?:\([^()]*+\))?([^a-zA-Z%]*+)")
_INDEX = re.compile(r"\[[^\]]*+\]")

_FUNCTIONS = (abs, all, any, bool, float, hex, int, len, list, max, min, sorted, str)
_METHODS = {
    str: {
        *("capitalize", "casefold", "lower", "title", "upper"),
        *("count", "endswith", "find", "index", "rfind", "startswith"),
        *("isalnum", "isalpha", "isdecimal", "isdigit", "islower", "isnumeric", "isspace", "isupper"),
        *("join", "partition", "replace", "rpartition", "rsplit", "split", "splitlines", "zfill"),
        *("lstrip", "removeprefix", "removesuffix", "rstrip", "strip"),
    },
    float: {"is_integer"},
    list: {"count", "index"},
    tuple: {"count", "index"},
    dict: {"get"},
}
# For the methods whose result can be far larger than their arguments: how large.
_GROWTH: dict[str, Callable[..., int]] = {
    "join": lambda text, items: len(text) * len(items),
    "replace": lambda text, old, new, count=-1: text.count(old) * len(new),
    "zfill": lambda text, width: max(width, 0),
}


_per_thread = threading.local()  # making an evaluator takes longer than most expressions do


def value_of(tree: ast.expr, source: str) -> object:
    if not hasattr(_per_thread, "evaluator"):
        _per_thread.evaluator = _BoundedEvaluator()
    return _per_thread.evaluator.eval(source, tree)


class _BoundedEvaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    """Operations that could exhaust the budget in one go are paid for in advance."""

    def __init__(self) -> None:
        self._formatter = _Formatter(self._pay_for)
        functions: dict[str, object] = {function.__name__: function for function in _FUNCTIONS}
        functions |= {"range": self._range, "round": _round, "format": self._formatter.format_field, "sum": _sum}
        operators = {ast.Mult: self._multiply, ast.Mod: self._modulo, ast.Pow: _power}
        super().__init__(simpleeval.DEFAULT_OPERATORS | operators, functions, allowed_attrs=_METHODS)

    def eval(self, source: str, tree: ast.expr) -> object:
        self._left = BUDGET
        return super().eval(source, tree)

    def _eval(self, node: ast.AST) -> Any:
        # The library's limit on literals is meant for written text; inserted values have their own.
        result = node.value if isinstance(node, ast.Constant) else super()._eval(node)
        self._pay_for(result)
        return result

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        if node.attr == "format":  # the library forbids `str.format`, whose fields can reach any attribute
            return functools.partial(self._formatter.format, self._eval(node.value))
        return functools.partial(self._call_method, super()._eval_attribute(node))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> str:
        layout = self._eval(node.format_spec) if node.format_spec else ""
        conversion = chr(node.conversion) if node.conversion > 0 else None
        return self._formatter.format_field(self._formatter.convert_field(self._eval(node.value), conversion), layout)

    def _call_method(self, method: Any, *arguments: Any, **keywords: Any) -> Any:
        given = (*arguments, *keywords.values())
        sought = sum(len(text) for text in given if isinstance(text, str))
        self._pay_for(method.__self__, 1 + sought // 100)  # a search may compare everything with everything
        if growth := _GROWTH.get(method.__name__):
            self._pay(growth(method.__self__, *given))
        return method(*arguments, **keywords)

    def _range(self, *arguments: int) -> list[int]:
        numbers = range(*arguments)
        self._pay(len(numbers) * (_ITEM_COST + numbers.stop.bit_length() + numbers.start.bit_length()))
        return list(numbers)

    def _multiply(self, left: Any, right: Any) -> Any:
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, Sized) and isinstance(times, int):
                self._pay_for(repeated, max(times, 1))
        return left * right

    def _modulo(self, left: Any, right: Any) -> Any:
        if isinstance(left, bytes) or (isinstance(left, str) and isinstance(right, dict)):
            raise ValueError("% formats text with a value or a tuple only")
        if isinstance(left, str):
            widths = _PERCENT_FIELD.findall(left)
            _check_widths(widths)
            self._pay(len(widths) * _MAX_DIGITS)
        return operator.mod(left, right)

    def _pay_for(self, value: object, times: int = 1) -> None:
        if isinstance(value, int) and value.bit_length() > MAX_BITS:
            raise OverflowError("a number in it is too large")
        self._pay(times * (_ITEM_COST + (len(value) if isinstance(value, str | bytes) else 0)))
        if isinstance(value, list | tuple | set | dict):
            for item in value.items() if isinstance(value, dict) else value:
                self._pay_for(item, times)

    def _pay(self, cost: int) -> None:
        self._left -= cost
        if self._left < 0:
            raise OverflowError("it needs too much time or memory")


class _Formatter(string.Formatter):
    """`str.format` without access to attributes, and with every field paid for."""

    def __init__(self, pay_for: Callable[[object], None]) -> None:
        self._pay_for = pay_for

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if "." in _INDEX.sub("", field_name):
            raise ValueError(f"format() cannot read attributes, as in {{{field_name}}}")
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str = "") -> str:
        _check_widths([format_spec])
        self._pay_for(text := format(value, format_spec))
        return text


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and (base.bit_length() - 1) * exponent > MAX_BITS:
        raise OverflowError("a number in it is too large")
    return base**exponent


def _round(number: float, ndigits: int | None = None) -> float:
    if ndigits is not None and abs(ndigits) > _MAX_DIGITS:
        raise OverflowError("round() is given too many digits")
    return round(number, ndigits)


def _sum(numbers: Iterable[float]) -> float:
    return sum(numbers)  # with a start value it would also add lists, in quadratic time


def _check_widths(layouts: Iterable[str]) -> None:
    if any(map(_HUGE_WIDTH.search, layouts)):
        raise OverflowError("a format in it is too wide")
