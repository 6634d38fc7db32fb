"""Python expressions in which expanded values are data.

The written text is parsed with a name in place of each value. The values are put into the finished syntax tree.
"""

import ast
import re
from collections.abc import Sequence

from hfr_celery.core.templating.expansion import UNDEFINED, Expanded
from hfr_celery.steps.errors import AbortError

MAX_LENGTH = 100_000

_NAME = re.compile(r"_hfr_value_(\d+)_")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_DECIMAL = re.compile(r"[+-]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][+-]?[0-9]++)?")
_NUMBER_WORD = re.compile(r"(?<![\w.\\])(?:[0-9.]|_hfr_value_\d+_|(?<=[0-9._])[eE][+-]?)++(?!\w)")
_BOOLEANS = {"true": True, "false": False}


def evaluate(expression: Expanded) -> object:
    from hfr_celery.steps.evaluator import value_of

    source = expression.with_values([f"_hfr_value_{index}_" for index in range(len(expression.values))])
    if len(source) > MAX_LENGTH:
        raise AbortError(f"the expression is longer than the limit of {MAX_LENGTH} characters")
    try:
        source, values = _with_whole_numbers(source, expression.values)
        tree = _Inserter(values).visit(ast.parse(source.strip(), mode="eval").body)
        return value_of(tree, expression)
    except Exception as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error) or type(error).__name__
        hint = "; a value in it is undefined" if UNDEFINED in expression.values else ""
        raise AbortError(f"cannot evaluate `{expression}`: {cause}{hint}") from None


def _with_whole_numbers(source: str, values: Sequence[str]) -> tuple[str, list[str]]:
    """Makes one value of each number that is partly written and partly inserted, as in `@[rate].0` or `1e@[power]`."""
    joined = list(values)

    def join(word: re.Match[str]) -> str:
        if not _NAME.search(word[0]) or _NAME.fullmatch(word[0]):
            return word[0]
        text = _NAME.sub(lambda name: values[int(name[1])], word[0])
        if not _DECIMAL.fullmatch(text.strip()):
            return word[0]
        joined.append(text)
        return f"_hfr_value_{len(joined) - 1}_"

    return _NUMBER_WORD.sub(join, source), joined


class _Inserter(ast.NodeTransformer):
    def __init__(self, values: Sequence[str]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not _NAME.search(node.id):
            return node
        return ast.Constant(_spelled_value(self._filled(node.id)))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(self._filled(node.value)) if isinstance(node.value, str) else node

    def _filled(self, text: str) -> str:
        return _NAME.sub(lambda name: self._values[int(name[1])], text)


def _spelled_value(text: str) -> bool | int | float | str:
    word = text.strip()
    if _INTEGER.fullmatch(word):
        return int(word)
    if _DECIMAL.fullmatch(word):
        return float(word)
    return _BOOLEANS.get(word.lower(), text)
