import textwrap

import pytest

from hfr_celery.config.document import MAX_BYTES, parse_document, read_document
from hfr_celery.config.settings import default_settings
from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.model import lab as layout
from hfr_celery.errors import MAX_FAULTS, InputError
from hfr_celery.planning.reading import raise_faults, read_batch

PLAN = """\
workflows:
  perf:
    runs:
      - inputs: {node: 2n-icx, branch: rls2602, suite: [á, b]}
        params: {prio: 5, repeat: 2}
      - inputs: {node: 2n-icx, branch: master, suite: urgent}
        params: {prio: 1, repeat: 1}
    parameters:
      name: "perf-{branch}-{node}"
      needed_params: [branch]
parameters:
  queuing: mixed
"""


def read(text, encoding="utf-8", **params):
    document = parse_document(textwrap.dedent(text).encode(encoding), "plan.yaml")
    batch = read_batch(document, default_settings(), layout.Lab([layout.Testbed("tb1", "2n-icx", "host", 22)]), params)
    raise_faults(batch)
    return batch


def faults(text, encoding="utf-8"):
    with pytest.raises(InputError) as error:
        read(text, encoding)
    return str(error.value).splitlines()


def with_inputs(inputs, more=""):
    return f"workflows:\n  perf:\n    runs:\n      - inputs: {{node: 2n-icx, {inputs}}}\n{more}"


def suites(text):
    return [run.spec.inputs["suite"] for run in read(text).runs]


def test_priority_comes_first_and_queuing_orders_the_rest():
    assert suites(PLAN) == ["urgent", "á", "b", "á", "b"]
    assert suites(PLAN.replace("mixed", "sequential")) == ["urgent", "á", "á", "b", "b"]
    shuffles = {tuple(suites(PLAN.replace("mixed", "random"))) for _ in range(60)}
    assert len(shuffles) > 2
    assert {(order[0], *sorted(order[1:])) for order in shuffles} == {("urgent", "b", "b", "á", "á")}


def test_a_release_branch_is_shortened_in_the_name():
    assert [run.spec.name for run in read(PLAN).runs[:2]] == ["perf-master-2n-icx", "perf-2602-2n-icx"]


def test_several_lists_make_every_combination():
    runs = read(with_inputs("a: [1, 2], b: [x, y]")).runs
    assert [run.spec.inputs["a"] + run.spec.inputs["b"] for run in runs] == ["1x", "1y", "2x", "2y"]


@pytest.mark.parametrize("text", ["26.10", "0123", "no", "1e3", "2027-01-02", "1:30", "0x1F"])
def test_an_input_stays_as_it_was_typed_even_through_a_parameter(text):
    plan = with_inputs(f'direct: {text}, via: "@[Params.p]"', f"descriptor: {{Parameters: {{p: {text} }}}}")
    assert read(plan).runs[0].spec.inputs == {"node": "2n-icx", "direct": text, "via": text}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAN, "utf-8-sig"),
        (PLAN, "utf-16"),
        (PLAN.replace("\n", "\r\n"), "utf-8"),
        (PLAN.replace("\n", "  # note\n"), "utf-8"),
        (PLAN.replace("\n", " \t\n"), "utf-8"),
        (f"---\n{PLAN}...\n", "utf-8"),
        (PLAN.replace("repeat: 2", 'repeat: "2"').replace("mixed", "Mixed"), "utf-8"),
        (
            PLAN.replace("inputs: {", "inputs: &base {", 1).replace(
                "{node: 2n-icx, branch: master", "{<<: *base, branch: master"
            ),
            "utf-8",
        ),
    ],
    ids=["bom", "utf-16", "crlf", "comments", "trailing blanks", "markers", "quotes and case", "merge key"],
)
def test_a_file_as_people_save_it_gives_the_same_runs(text, encoding):
    assert [run[:2] for run in read(text, encoding).runs] == [run[:2] for run in read(PLAN).runs]


def test_every_fault_is_reported_at_once_with_its_line():
    assert faults("""\
        workflows:
          perf:
            runs:
              - inputs:
                  node: 2n-icx
                  suite: #ip4
              - inputs: {node: 2n-icz, branch: a, branch: b}
                params: {priority: 1, repeat: 21}
              - inputs: {node: 2n-icx, note: "@[Params.nothing]"}
            parameters: {needed_params: [branch]}
        """) == [
        "plan.yaml:6: 'suite' has no value; a value that starts with # needs quotes",
        "plan.yaml:7: 'branch' is repeated from line 7",
        "plan.yaml:7: the node '2n-icz' has neither testbeds nor slots, so its runs would wait for ever; "
        "the nearest known one is '2n-icx'",
        "plan.yaml:8: 'repeat' should be less than or equal to 20",
        "plan.yaml:8: unknown key 'priority'; the nearest known one is 'prio'",
        "plan.yaml:9: the input 'branch' is missing",
        "plan.yaml:9: @[Params.nothing] would be <<UNDEFINED>>: give --param nothing=VALUE, or set it under "
        "descriptor.Parameters",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("# nothing\n", "is empty"),
        ("- a\n", "should be a mapping"),
        ("parameters: {}\n", "no workflows and no experiments"),
        ("workflows:\n\tperf: {}\n", "line 2 has a tab"),
        ("deadline:\N{NO-BREAK SPACE}2027-01-31\n" + PLAN, "line 1 has a no-break space"),
        (f"```yaml\n{PLAN}```\n", "line 1 is a Markdown fence"),
        ("deadline: @[Params.day]\n", "needs quotes"),
        ("workflows: {perf: {runs: [{inputs: {node: a}}], parameters: {name: }}}", "'name' has no value"),
        (PLAN + "---\n" + PLAN, "second YAML document"),
        (PLAN + "deadline: Friday\n", "write it as 2027-01-31"),
        (PLAN.replace("{branch}", "{brnch}"), "nearest known one is 'branch'"),
        (with_inputs("a: []"), "'a' is empty"),
        (with_inputs("a: !important x"), "starts with ! needs quotes"),
        (with_inputs('a: "@[slice]"'), "no before steps"),
        (with_inputs('a: "@[Env.HOME]"'), "UNKNOWN GROUP Env"),
        (with_inputs("a: b", "        after: [{Task: Run.Mesage}]"), "Run.Message"),
        (with_inputs("a: b", "        before: [{Task: Run.Message}]"), "'Message' is missing"),
        ("experiments: [{name: a}]", "needs a descriptor with TestCases"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(text, cause):
    assert cause in "\n".join(faults(text))


def test_a_file_in_a_legacy_encoding_is_refused_with_the_line():
    assert faults(PLAN, "cp1252")[0].startswith("plan.yaml:4: not UTF-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: " + "[" * 60 + "]" * 60, "limit of 50 levels"),
        ("a: " + "[" * 100_000, "nest"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)), "limit of 50 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)), "aliases expand"),
        (with_inputs(", ".join(f"k{n}: [a, b, c]" for n in range(40))), "limit of 100,000 runs"),
        (with_inputs(f"a: {'x' * 70_000}"), "GitHub's limit"),
        ("a: [" + "{}," * 100_001 + "]", "limit of 100,000 items"),
    ],
    ids=["nesting", "endless nesting", "nesting by aliases", "alias bomb", "combinations", "input size", "items"],
)
def test_a_plan_past_a_limit_is_refused(text, cause):
    assert cause in faults(text)[-1]


@pytest.mark.parametrize(
    "text",
    [
        "workflows:\n  p: {runs: &a ["
        + "{}," * 2000
        + "]}\n"
        + "".join(f"  p{n}: {{runs: *a}}\n" for n in range(2000)),
        with_inputs("a: &a [" + "[]," * 2000 + "], " + ", ".join(f"k{n}: *a" for n in range(2000))),
        "a: 1\n" * 50_000,
        with_inputs("a: b", "        before:\n" + "        - Task: Run.Mesage\n" * 2000),
    ],
    ids=["entries", "inputs", "repeated keys", "steps"],
)
def test_the_search_for_faults_ends_when_there_are_too_many(text):
    with pytest.raises(InputError, match=r"(?s)plan\.yaml:\d.*too many faults") as error:
        read(text)
    assert len(error.value.faults) <= MAX_FAULTS + 2


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    (tmp_path / "big.yaml").write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(InputError, match="limit of 10 MB"):
        read_document(tmp_path / "big.yaml")


def test_inputs_are_expanded_as_far_as_the_plan_allows():
    more = "        params: {repeat: 2}\ndescriptor: {Application: vpp, Parameters: {branch: old}}"
    plan = with_inputs('a: "@[Params.branch] @{Iter1} @{Application} @{Node}", b: "@{Iter0}-@{ExecutionId}"', more)
    spec = read(plan, branch="@{Iter1}").runs[1].spec
    assert (spec.inputs["a"], spec.inputs["b"]) == ("@{Iter1} 2 vpp 2n-icx", "1-@{ExecutionId}")
    assert list(spec.late_inputs) == ["b"]


@pytest.mark.parametrize(("end", "endings"), [("", ["", ""]), ("-@{Iter1}", ["-1", "-2"])])
def test_each_run_has_its_own_repeat_and_the_name_that_goes_with_it(end, endings):
    more = f"        params: {{repeat: 2}}\n    parameters: {{name: '{{suite}}{end}'}}"
    specs = [run.spec for run in read(with_inputs("suite: [a, b], size: [s, l]", more)).runs]
    assert [(spec.repeat, spec.name, spec.inputs["size"]) for spec in specs] == [
        (repeat, suite + ending, size) for repeat, ending in enumerate(endings) for suite in "ab" for size in "sl"
    ]


def test_the_fingerprint_follows_the_work_and_not_its_order_or_secrets():
    assert read(PLAN).fingerprint == read(PLAN.replace("mixed", "random").replace("prio: 1", "prio: 2")).fingerprint
    assert read(PLAN).fingerprint != read(PLAN.replace("repeat: 2", "repeat: 3")).fingerprint
    assert read(PLAN, token="first").fingerprint == read(PLAN, token="second").fingerprint


@pytest.mark.parametrize("ending", [".yml", ".yaml"])
def test_a_workflow_is_the_same_work_with_its_files_ending(ending):
    plain, spelled = read(PLAN), read(PLAN.replace("perf:", f"perf{ending}:"))
    assert plain.fingerprint == spelled.fingerprint
    assert job_of(plain.runs[0].spec) == job_of(spelled.runs[0].spec)


def test_a_param_that_nothing_uses_is_pointed_out():
    step = '        after: [{Task: Run.Message, Config: {Message: "@[Params.who]"}}]'
    plan = with_inputs('a: "@[Params.branch:master]"', step)
    assert read(plan, branch="x", who="y").warnings == []
    assert read(plan, brnch="x").warnings == [
        "nothing in the plan uses the parameter 'brnch'; the nearest known one is 'branch'"
    ]
    assert read(with_inputs('a: "@{JSONParameters}"'), anything="x").warnings == []
