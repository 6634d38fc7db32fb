import pytest

from hfr_celery.config.environment import Environment
from hfr_celery.config.settings import read_settings
from hfr_celery.config.topology import TopologyFolder, read_testbeds
from hfr_celery.config.workflow_file import WorkflowFile
from hfr_celery.core.model.specs import Spec
from hfr_celery.errors import InputError

TOPOLOGY = "nodes:\n  TG: {host: 127.0.0.1, port: 6001, username: u, password: 0123, model: x, model: y}\n"
WORKFLOW = b"""
run-name: perf-${{ github.event.inputs.hfr_run_id }}
on:
  workflow_dispatch:
    inputs:
      dut: {required: true, type: choice, options: [vpp, 26.10]}
      node: {required: true}
      level: {required: true, default: 1}
      hfr_run_id: {}
"""


@pytest.fixture
def settings(tmp_path):
    def read(text):
        (tmp_path / "app_conf.yaml").write_text(text)
        return read_settings(tmp_path / "app_conf.yaml")

    return read


@pytest.mark.parametrize("key", ["re_run_canceled", "re_run_cancelled"])
def test_both_spellings_turn_re_runs_on(settings, key):
    policy = settings(f"{key}: True\nmax_waiting_time: '0.5'\nVerdictOnError: fail\n").policy
    assert (policy.re_run_canceled, policy.max_waiting_time, policy.verdict_on_error) == (True, 30, "Fail")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sleep_intervall: 5", "1: unknown key 'sleep_intervall'; the nearest known one is 'sleep_interval'"),
        ("sleep_interval: 0", "greater than 0"),
        ("sleep_interval: nan", "finite"),
        ("re_run_canceled: true\nre_run_cancelled: false", "one setting"),
        ("csv_data: oper/data.json", "three different files"),
        ("csv_data: plan.json\nrun_config: ./plan.json", "not the plan"),
        ("testbed_data: app_conf.yaml", "must not be a YAML file"),
        ("Tap: {Enable: true}", "nearest known one is 'Enabled'"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(settings, text, cause):
    with pytest.raises(InputError, match=cause):
        settings(text)


@pytest.mark.parametrize(("written", "minutes"), [("off", None), ("False", None), ("30", 30)])
def test_automatic_holds_can_be_turned_off_in_words(settings, written, minutes):
    assert settings(f"auto_hold_minutes: {written}").auto_hold_minutes == minutes


def test_a_tilde_is_the_home_folder(settings, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH_OPER", "~/oper")
    read = settings("csv_data: ~/data.csv\ndir_testbeds: ~/lab")
    assert (read.csv_data, read.dir_testbeds) == (f"{tmp_path}/data.csv", f"{tmp_path}/lab")
    assert Environment.read().export_base == tmp_path / "oper"


@pytest.mark.parametrize(("account", "repo"), [("fdio", "csit"), ("repos", "fdio/csit"), ("", "fdio/csit")])
def test_a_repository_can_be_named_either_way(monkeypatch, account, repo):
    for name, value in {"GITHUB_URL": "http://127.0.0.1/api/", "GITHUB_ACCOUNT": account, "GITHUB_REPO": repo}.items():
        monkeypatch.setenv(name, value)
    assert Environment.read().repository_url == "http://127.0.0.1/api/repos/fdio/csit"


def test_an_empty_file_for_the_redis_url_does_not_mean_a_private_redis(monkeypatch, tmp_path):
    (tmp_path / "url").write_text("\n")
    monkeypatch.setenv("HFR_REDIS_URL_FILE", str(tmp_path / "url"))
    with pytest.raises(InputError, match="url is empty"):
        Environment.read()


def test_a_testbeds_node_comes_from_its_name_or_its_metadata(tmp_path):
    (tmp_path / "lf_2n_icx_testbed1.yaml").write_text(TOPOLOGY)
    (tmp_path / "rack.YML").write_text(TOPOLOGY + "metadata: {node: 3n-icx}\n")
    (tmp_path / "README.md").write_text("not: [yaml")
    first, second = read_testbeds(str(tmp_path))
    assert (first.testbed.node, second.testbed.node) == ("2n-icx", "3n-icx")
    assert first.testbed.machine == second.testbed.machine
    assert first.login.password == "0123"


@pytest.mark.parametrize("password", ["*hunter2", "!hunter2", "[hunter2]", "{hunter2: x}", "'hunter2"])
def test_a_faulty_password_is_not_shown(tmp_path, password):
    (tmp_path / "lf_2n_icx_a.yaml").write_text(
        f"nodes:\n  TG:\n    host: h\n    username: u\n    password: {password}\n"
    )
    with pytest.raises(InputError, match=r"lf_2n_icx_a\.yaml:[56]") as error:
        read_testbeds(str(tmp_path))
    assert "hunter2" not in str(error.value)


def test_a_topology_that_goes_bad_keeps_its_last_good_content(tmp_path):
    path, folder = tmp_path / "lf_2n_icx_a.yaml", TopologyFolder(str(tmp_path))
    path.write_text(TOPOLOGY)
    good, _ = folder.read()
    path.write_text("nodes: [")
    files, faults = folder.read()
    assert (files, len(faults)) == (good, 1)
    path.unlink()
    assert folder.read() == ([], [])


def test_inputs_are_checked_against_the_workflows_declarations():
    workflow = WorkflowFile.parse(WORKFLOW, "perf.yml")
    assert (workflow.id_input(""), list(workflow.own_faults(""))) == ("hfr_run_id", [])
    assert not list(workflow.input_faults(Spec("n", "name", inputs={"dut": "26.10", "node": "n"})))
    assert [cause for _, cause in workflow.input_faults(Spec("n", "name", inputs={"dut": "vp", "nod": "n"}))] == [
        "perf.yml does not allow 'vp' for 'dut', only vpp, 26.10",
        "perf.yml has no input 'nod'; the nearest known one is 'node'",
        "perf.yml requires the input 'node'; move it into `inputs`",
    ]


def test_a_workflow_without_the_id_is_told_the_lines_to_add():
    missing, hidden = WorkflowFile.parse(b"on: workflow_dispatch", "perf.yml").own_faults("")
    assert "my_run_id:\n      required: true" in missing
    assert "run-name: perf-${{ inputs.my_run_id }}" in hidden


def test_a_setting_that_is_left_empty_is_not_off(settings):
    policy = settings("auto_hold_minutes:\ngap_after_hours:").policy
    assert policy.holds_bad_machines
    assert policy.gaps.after
