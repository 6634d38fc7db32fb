import subprocess

import pytest

from hfr_celery.core.templating.expansion import Scope, expand_text
from hfr_celery.steps.base import AbortError
from hfr_celery.steps.shell import script

HOSTILE = "a  b; touch x '; touch x; ' \"; touch x; \" $(touch x) `touch x` * $HOME \\ # é\nEOF\ntouch x\n\\"
SHELLS = ["sh", "bash"]


def output(shell, command, value, folder):
    text = script(expand_text(command, Scope({}, {}, {"v": value, "n": 20})))
    return subprocess.run([shell, "-c", text], cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("printf '<%s>' @[v] a@[v]b", "<V><aVb>"),
        ("printf '<%s>' \"it's @[v]\" 'say \"@[v]'", "<it's V><say \"V>"),
        ("printf '<%s>' \\' @[v] \"\\\"\" '\\' @[v]", "<'><V><\"><\\><V>"),
        ("printf '<%s>' \\@[v] \"\\@[v]\" '\\@[v]' $@[v] \"$@[v]\"", "<V><\\V><\\V><$V><$V>"),
        ("printf '<%s>' \"$(printf %s @[v] \"@[v]\" '@[v]')\" '@[v]'", "<VVV><V>"),
        ("printf '<%s>' \"`printf %s @[v] \"@[v]\" '@[v]'`\" '@[v]'", "<VVV><V>"),
        ("printf '<%s>' \"$(case a in a) printf %s @[v];; esac)\"", "<V>"),
        ('printf "<%s>" ${unset:-@[v]} "${unset:-"@[v]"}"', "<V><V>"),
        ("# it's @[v]\nprintf '<%s>' a#'@[v]' $#'@[v]' # @[v]", "<a#V><0V>"),
        ("cat <<EOF\nit's \"@[v]\" $(printf %s '@[v]')\nEOF\nprintf %s '@[v]'", 'it\'s "V" V\nV'),
        ("cat <<'EOF'\n$HOME `a` \\@[v] $@[v]\\\nEOF", "$HOME `a` \\V $V\\\n"),
        ('cat <<-\\A; cat << "B C"\n\t@[v]\n\tA\n\'@[v]\nB C\n', "V\n'V\n"),
        ("printf '<%s>' $(( (@[n] + 1) << 1 )) '@[v]'", "<42><V>"),
    ],
)
def test_a_value_is_data_wherever_it_stands(tmp_path, shell, command, expected):
    assert output(shell, command, HOSTILE, tmp_path) == expected.replace("V", HOSTILE)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("shell", SHELLS)
def test_an_empty_value_is_still_an_argument(tmp_path, shell):
    assert output(shell, "printf '<%s>' @[v] b", "", tmp_path) == "<><b>"


def test_a_value_is_data_in_the_quotes_that_only_bash_has(tmp_path):
    assert output("bash", r"printf %s $'\'@[v]\t'; cat <<< @[v]", HOSTILE, tmp_path) == f"'{HOSTILE}\t{HOSTILE}\n"


@pytest.mark.parametrize(
    "command", ["echo $((@[v] + 1))", "((@[v]))", '[[ "@[v]" -eq 1 ]]', "[[ 1 -lt @[v] ]]", "echo ${PWD:@[v]}"]
)
def test_only_a_whole_number_reaches_the_shells_arithmetic(tmp_path, command):
    with pytest.raises(AbortError, match="not a whole number"):
        output("bash", command, "a[$(touch x)]", tmp_path)


def test_a_nul_character_is_refused(tmp_path):
    with pytest.raises(AbortError, match="NUL"):
        output("sh", "echo @[v]", "a\0b", tmp_path)
