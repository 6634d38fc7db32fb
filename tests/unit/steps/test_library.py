import json

import pytest

from hfr_celery.config.descriptor import Descriptor, parse_params, read_descriptor
from hfr_celery.config.steps import Step
from hfr_celery.errors import InputError
from hfr_celery.steps import registry
from hfr_celery.steps.library import Library, step_problems, steps_in
from tests.unit.steps.harness import Bench, say, step

PING = """\
Version: 2
Name: ping
Standard: True
Custom: []
Distributed: False
Dashboard: [{Name: RTT}]
KPIs: {ping: [rtt]}
Parameters: {host: {Type: String, Description: Where to}}
Sequence:
  - {Order: 5, Task: Run.Message, Requirements: [ue1], Config: {Message: ping, Comment: ELCM ignores this}}
"""
PHONE = """\
phone:
  - {Order: 1, Task: Run.Message, Config: {Message: attach}}
  - {Order: 9, Task: Run.Message, Config: {Message: detach}}
"""
FAULTY = """\
Version: 2
Name: faulty
Sequence:
  - Task: Run.Mesage
    Order: 1
  - Task: Flow.Sequence
    Children:
      - Task: Run.Message
        Config:
          Mesage: hello
"""


@pytest.fixture
def library(tmp_path):
    (tmp_path / "ues").mkdir()
    for name, text in {"a.yml": PING, "ues/b.yaml": PHONE, "c.yml": FAULTY, "d.yml": "a: [", "notes.txt": "["}.items():
        (tmp_path / name).write_text(text)
    return Library(tmp_path)


def test_ues_and_test_cases_interleave_by_order(library, tmp_path):
    steps = library.steps_for(Descriptor.model_validate({"TestCases": ["ping"], "UEs": ["phone"]}))
    bench = Bench(tmp_path)
    assert bench.run(*steps).messages == ["attach", "ping", "detach"]
    assert "no parameter 'Comment'" in bench.log


def test_an_experiment_that_is_not_automated_only_waits(library):
    steps = library.steps_for(Descriptor.model_validate({"TestCases": ["x"], "Automated": False, "ReservationTime": 2}))
    assert [(each.task, each.config) for each in steps] == [("Run.Delay", {"Time": 120})]


def test_an_unknown_name_is_refused_with_the_nearest_and_the_unreadable_files(library):
    with pytest.raises(InputError, match=r"(?s)'pong'.*nearest known one is 'ping'.*d\.yml:\d+: not valid YAML"):
        library.steps_of(["pong"])


def test_a_name_in_two_files_is_refused(library, tmp_path):
    (tmp_path / "copy.yml").write_text(PING)
    with pytest.raises(InputError, match=r"copy\.yml:9: 'ping' is also defined in .*a\.yml"):
        library.steps_of(["ping"])


def test_every_fault_in_a_file_is_reported_with_its_line(library):
    with pytest.raises(InputError) as raised:
        library.steps_of(["faulty"])
    assert [(fault.line, fault.cause) for fault in raised.value.faults] == [
        (4, "unknown step type 'Run.Mesage'; the nearest known one is 'Run.Message'"),
        (6, "'Order' is missing; every top-level step needs one"),
        (9, "Run.Message: 'Message' is missing"),
        (10, "Run.Message: unknown parameter 'Mesage'; the nearest known one is 'Message'"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("- a", "should be a mapping"),
        ("Name: a\nSequence: []", "needs 'Version: 2'"),
        ("Version: 3\nName: a\nSequence: []", "'Version'"),
        ("Version: 2\nSequence: []", "'Name' is missing"),
        ("phone: [{Order: 1, Task: Run.Dummy, Confg: {}}]", "unknown key 'Confg'; the nearest known one is 'Config'"),
    ],
)
def test_a_file_that_is_no_test_case_is_refused(tmp_path, text, cause):
    (tmp_path / "case.yml").write_text(text)
    with pytest.raises(InputError, match=cause):
        steps_in([tmp_path / "case.yml"])


@pytest.mark.parametrize(
    ("faulty", "location", "cause"),
    [
        (step("Run.RestApi", Host="h", Port=1, Endpoint="/", Method="PUT"), ("Config", "Method"), "'PATCH'"),
        (step("Run.RestApi", Host="http://h", Port=1, Endpoint="/"), ("Config", "Host"), "no scheme"),
        (step("Flow.Repeat", Times="many"), ("Config", "Times"), "whole number"),
        (step("Flow.While", Key="k", Evaluate="@[k]"), ("Config",), "exactly one"),
        (step("Flow.Select", say("a"), Conditions=[{"Key": "a"}] * 2), ("Config", "Conditions"), "2 conditions"),
        (step("Flow.Select", say("a"), Conditions=[{}]), ("Config", "Conditions", 0), "exactly one"),
        (step("Run.Dummy", say("a")), ("Children",), "only flows"),
        (step("Flow.Sequence", {"Task": "Run.Dummy", "Order": 1}), ("Children", 0, "Order"), "top-level"),
        (say("a", Comment="b"), ("Config", "Comment"), "unknown parameter"),
        (say("a", VerdictOnError="Bad"), ("Config", "VerdictOnError"), "'Inconclusive'"),
    ],
)
def test_a_faulty_step_is_found_before_it_runs(faulty, location, cause):
    [(found_at, found)] = step_problems(faulty)
    assert found_at == location
    assert cause in found


def test_a_parameter_with_a_placeholder_is_judged_only_when_it_is_known():
    call = step("Run.RestApi", Host="@[h]", Port="@[p]", Endpoint="/", Method="@[m]", Responses="@[r:200]")
    assert list(step_problems(call)) == []


def test_a_step_survives_a_round_trip_through_json():
    flow = step("Flow.Repeat", step("Run.Publish", text="007", number=7, none=None, far=float("inf")), Times=2)
    stored = json.dumps(flow.model_dump(mode="json", by_alias=True, exclude_defaults=True))
    assert Step.model_validate(json.loads(stored)) == flow


def test_another_package_adds_a_step_type_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab_steps.py").write_text(
        "from hfr_celery.steps.base import StepType\n"
        "class Double(StepType):\n"
        "    number: int\n"
        "    def run(self, context):\n"
        "        context.publish('double', self.number * 2)\n"
    )
    (info := tmp_path / "lab_steps-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab_steps\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hfr_celery.steps]\nLab.Double = lab_steps:Double\nLab.Gone = gone:Gone\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_added", registry._added.__wrapped__)
    assert Bench(tmp_path).run(step("Lab.Double", Number="@{ExecutionId}")).published == {"double": 84}
    assert [cause for _, cause in step_problems(step("Lab.Double"))] == ["Lab.Double: 'Number' is missing"]
    assert "cannot be loaded" in next(step_problems(step("Lab.Gone")))[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"Application": }', ":2: not valid JSON"),
        (b'{"Testcases": []}', "nearest known one is 'TestCases'"),
        (b'{"UEs": [], "UEs": []}', "'UEs' is repeated"),
        (b'{"ReservationTime": -1}', "'ReservationTime'"),
        (b'{"Application": "\xe9"}', "not UTF-8"),
        (b"[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_descriptor_is_refused(tmp_path, content, cause):
    (tmp_path / "descriptor.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_descriptor(tmp_path / "descriptor.json")


def test_a_param_is_split_at_its_first_equals_sign():
    assert parse_params(["a=1", "a=b=c", "empty="]) == {"a": "b=c", "empty": ""}
    with pytest.raises(InputError, match="KEY=VALUE"):
        parse_params(["branch"])


def test_a_descriptors_number_keeps_its_zero(tmp_path):
    (tmp_path / "d.json").write_text('{"ReservationTime": 1.50, "Parameters": {"branch": 26.10, "rate": 0.5}}')
    descriptor = read_descriptor(tmp_path / "d.json")
    assert (descriptor.reservation_time, descriptor.parameters) == (1.5, {"branch": "26.10", "rate": 0.5})


def test_half_a_character_in_a_descriptor_is_refused(tmp_path):
    (tmp_path / "d.json").write_text(r'{"Parameters": {"name": "\ud800"}}')
    with pytest.raises(InputError, match="not UTF-8"):
        read_descriptor(tmp_path / "d.json")
