import itertools

from hypothesis import given
from hypothesis import strategies as st

from hfr_celery.core.placement.capacity import Candidate, Capacity

NODES = ("a", "b", "c")
labs = st.fixed_dictionaries({node: st.lists(st.sampled_from("12345"), unique=True) for node in NODES})
queues = st.lists(st.tuples(st.sampled_from(NODES), st.booleans()), max_size=7)


def candidates(*nodes):
    return [Candidate(rank, rank, node, False) for rank, node in enumerate(nodes)]


def starts(free, *nodes):
    return [(candidate.node, machine) for candidate, machine in Capacity(free).fill(candidates(*nodes))]


@given(labs, queues)
def test_in_whatever_order_the_admitted_jobs_arrive_each_finds_a_machine(free, queue):
    admitted = list(Capacity(free).fill(Candidate(rank, rank, *run) for rank, run in enumerate(queue)))
    assert len({machine for _, machine in admitted}) == len(admitted)
    for arrival in itertools.permutations(admitted):
        taken = set()
        for candidate, claim in arrival:
            choices = [claim] if candidate.is_placed else free[candidate.node]
            machine = next((machine for machine in choices if machine not in taken), None)
            assert machine or candidate.is_placed  # an experiment holds no executor, and its claim moves
            taken.add(machine)


@given(st.integers(0, 6), st.lists(st.sampled_from(NODES), max_size=8))
def test_nodes_with_the_same_machines_fill_all_of_them_in_order_of_priority(count, nodes):
    machines = [str(number) for number in range(count)]
    assert starts(dict.fromkeys(NODES, machines), *nodes) == list(zip(nodes, machines, strict=False))


def test_a_job_is_held_back_while_it_could_take_the_only_machine_of_another():
    assert starts({"a": ["1", "2"], "b": ["1"]}, "b", "a") == [("b", "1")]
    assert starts({"a": ["2", "1"], "b": ["1"]}, "b", "a") == [("b", "1"), ("a", "2")]


def test_a_job_whose_machine_was_taken_has_the_first_right_to_the_next():
    capacity = Capacity({"a": ["2"], "b": ["2"]})
    capacity.expect_job("a")
    assert list(capacity.fill(candidates("a", "b"))) == []


def test_no_job_is_sent_past_the_last_machine_of_a_node_that_is_short():
    capacity = Capacity({"a": ["1"], "b": ["1", "2"]}, claimed=["1"])
    capacity.expect_job("a")
    capacity.expect_job("a")
    assert list(capacity.fill(candidates("b"))) == []
