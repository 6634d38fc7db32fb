import pytest

from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.selection import Selection, input_criterion


def runs():
    inputs = [{"suite": "#soak-a", "dut": "vpp"}, {"suite": "#soak-b", "dut": "dpdk"}, {"suite": "#mrr"}]
    made = [Run(number, Spec("2n-icx", "job", "perf", inputs=given), 5) for number, given in enumerate(inputs, 1)]
    states.start(made[0], "01", 0, "machine", "tb1")
    return made


@pytest.mark.parametrize(
    ("criteria", "numbers"),
    [
        ({"inputs": [("suite", "*soak*")]}, [1, 2]),
        ({"inputs": [("suite", "*soak*"), ("dut", "vpp")]}, [1]),
        ({"inputs": [("suite", "*-b"), ("suite", "#mrr")]}, [2, 3]),
        ({"inputs": [("dut", "*")]}, [1, 2]),
        ({"inputs": [("suite", "*soak*")], "states": ["queued"]}, [2]),
        ({"testbeds": ["tb1"]}, [1]),
        ({"testbeds": ["tb2"]}, []),
    ],
)
def test_a_run_must_meet_every_criterion(criteria, numbers):
    assert [run.number for run in runs() if Selection(**criteria).matches(run)] == numbers


@pytest.mark.parametrize("criteria", [{"name": "boot[1]*"}, {"inputs": [("suite", "boot[1]")]}])
def test_square_brackets_in_a_pattern_are_text(criteria):
    made = [Run(1, Spec("2n-icx", text, "perf", inputs={"suite": text}), 5) for text in ("boot[1]", "boot1")]
    assert [run.name for run in made if Selection(**criteria).matches(run)] == ["boot[1]"]


def test_an_input_needs_a_key_and_its_pattern_may_hold_anything():
    assert input_criterion("a=b=*") == ("a", "b=*")
    with pytest.raises(ValueError, match="KEY=PATTERN"):
        input_criterion("*soak*")
