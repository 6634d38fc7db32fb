import pytest

from hfr_celery.config.topology import read_testbeds
from hfr_celery.core.model.lab import Lab
from hfr_celery.errors import InputError

CSIT = "nodes:\n  TG: {host: TG.example, username: u}\n"


@pytest.fixture
def read(tmp_path):
    def read(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.yaml").write_text(text)
        return [file.testbed for file in read_testbeds(str(tmp_path))]

    return read


def test_a_machine_is_an_address_and_a_lock(read):
    testbeds = read(
        a="{node: board, host: tg.example, lock: /tmp//a/}",
        b="{node: [board, radio], host: tg.example, lock: /tmp/b}",
        c="{node: board, host: tg.example}",
        d="{node: scope}",
        lf_2n_icx_testbed1=CSIT,
    )
    assert {machine: [testbed.name for testbed in on] for machine, on in Lab(testbeds).on_machine.items()} == {
        "tg.example:22/tmp/a": ["a"],
        "tg.example:22/tmp/b": ["b", "b"],
        "tg.example:22": ["c", "lf_2n_icx_testbed1"],
        "no-host/d": ["d"],
    }


def test_variables_stay_as_they_were_typed(read):
    (testbed,) = read(a="{node: board, variables: {baud: 0115200, power: off}}")
    assert testbed.variables == {"baud": "0115200", "power": "off"}


@pytest.mark.parametrize(
    ("name", "node"),
    [("lf_3na_spr_testbed21", "3na-spr"), ("lf_2vn_spr_testbed22", "2vn-spr"), ("AWS_2N_c5n", "2n-c5n")],
)
def test_a_name_like_csits_gives_the_node(read, name, node):
    assert read(**{name: CSIT})[0].node == node


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("node: board\nhost:\n", "'host' is empty"),
        ("node: board\nhost: h\npassword: #1st\n", "'password' is empty; a value that starts with # needs quotes"),
        ("{node: board, host: 'tester@tg.example'}", "give 'username' and 'port' on lines of their own"),
        ("node: board, radio", "write several nodes as"),
        (CSIT, "has no node: add a line such as `metadata: {node: gpu}`"),
        ("address: 192.0.2.1", "Write one like this"),
        ("[board]", "Write one like this"),
        ("", "Write one like this"),
        ("{nodes: [a, b], host: h}", "unknown key 'nodes'; the nearest known one is 'node'"),
        ("host: h", "'node' is missing"),
        ("{node: a, lock: /tmp/a}", "'host' is missing, and 'lock' means nothing without it"),
        ("{node: a, host: h, lock: /tmp}", "full path"),
        ("{node: a, host: h, lock: ~/lock}", "full path"),
        ("{node: a, variables: {serial-port: x}}", "only letters, digits and _"),
        ("{node: a, variables: {Node: x}}", "HFR sets 'Node' itself"),
        ("node: a\nnode: b", "'node' is repeated"),
        (CSIT + "metadata: {node: a, node: b}", "'node' is repeated"),
        (CSIT + "lock: /tmp/a", "'lock' belongs to the short form"),
    ],
)
def test_a_faulty_file_is_told_what_to_write(read, text, words):
    with pytest.raises(InputError, match=r"gpu_box_1\.yaml") as error:
        read(gpu_box_1=text)
    assert words in str(error.value)
