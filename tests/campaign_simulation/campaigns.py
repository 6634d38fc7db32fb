"""Campaigns side by side, their gates, and a release manager who edits their plans."""

import copy
from collections import Counter, defaultdict

from msgspec.structs import replace

from hfr_celery.core.campaigns import admitting, applying, edits, gates
from hfr_celery.core.campaigns.values import constants_of, with_constants
from hfr_celery.core.model.campaigns import Campaign, Wanted
from hfr_celery.core.model.runs import State
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import in_turn, open_queues, queue_of

_LAST_EDIT, _GIVES_IN = 60, 120  # when the plans stay as they are, and when failed gates are overridden


class Campaigns:
    def __init__(self, memory):
        self.memory, self.world, self.on_added = memory, memory.world, None
        self.records = {run.campaign: Campaign(run.campaign, 0, name=run.campaign) for run in memory.runs}
        self.orders = {
            name: applying.Order("plan", [Wanted(run.spec, run.prio) for run in self._runs(name)])
            for name in self.records
        }
        self._has_gates = any(run.spec.gate for run in memory.runs)
        self._edits, self._last_starts = {}, {}

    @property
    def is_applying(self):
        return bool(self._edits)

    def gates(self):
        counts = defaultdict(Counter)
        for run in self.memory.runs if self._has_gates else ():
            if standing := gates.standing_of(run):
                counts[run.campaign, run.spec.gate][standing] += 1
        return {key: gates.gate_of(self.records[key[0]], key[1], found) for key, found in counts.items()}

    def not_held_back(self, runs):
        queues = [(queue_of(run), run) for run in runs]
        opened = set(open_queues({queue for queue, _ in queues}, self.records.values(), self.gates()))
        return [run for queue, run in queues if queue in opened]

    def candidates(self, runs):
        heads = defaultdict(list)
        for run in self.not_held_back(runs):
            heads[queue_of(run)].append(Candidate(run.rank, run.number, run.spec.node, run.spec.is_placed))
        return in_turn(heads, self._last_starts)

    def note_start(self, run):
        campaign = self.records[run.campaign]
        assert not run.excluded, "a withdrawn or superseded run starts"
        assert campaign.applying_since is None, "a run starts in mid-apply"
        for gate in set(run.spec.needs) - set(campaign.overridden_gates):
            own = [other for other in self._runs(run.campaign) if other.spec.gate == gate and not other.excluded]
            has_passed = (other.state is State.FINISHED and other.verdict in ("Pass", "NotSet") for other in own)
            assert all(has_passed), "a run starts behind a closed gate"
        self._last_starts[run.campaign, run.spec.node] = self.world.now

    def act(self):
        if self._edits:
            self._go_on(next(iter(self._edits)))
        elif self.world.now < _LAST_EDIT and self.world.meets("edited plans", 0.05):
            self._begin(self.world.rng.choice(list(self.records)))
        for gate in self.gates().values() if self.world.now > _GIVES_IN else ():
            if gate.state is gates.GateState.FAILED:
                self.records[gate.campaign].overridden_gates.append(gate.id)

    def check_end(self):
        for name, order in self.orders.items():
            keys = ("suite",) if order.keep_finished else ("suite", "build")

            def work(items, keys=keys):
                return Counter((item.spec.node, item.spec.work, *map(item.spec.inputs.get, keys)) for item in items)

            assert not work(order.plan) - work(r for r in self._runs(name) if not r.excluded), "a wanted run is lost"

    def _runs(self, name):
        return [run for run in self.memory.runs if run.campaign == name]

    def _begin(self, name):
        rng, plan = self.world.rng, self.orders[name].plan
        plan = [*(wanted for wanted in plan if rng.random() < 0.8), rng.choice(plan)]
        build = rng.choice(["rc1", "rc2"])
        plan = [Wanted(_for_build(wanted.spec, build), rng.randint(1, 3)) for wanted in plan]
        self.orders[name] = applying.Order("plan", plan, keep_finished=rng.random() < 0.5)
        constants = constants_of(wanted.spec for wanted in plan)
        self.records[name] = with_constants(self.records[name], self._runs(name), constants)
        self.records[name].applying_since = self.world.now
        self._edits[name] = self._difference(name)

    def _go_on(self, name):
        """One edit at a time, while everything else goes on. After a crash, the rest is worked out anew."""
        difference, runs = self._edits[name], self.memory.runs
        edit = difference.edits.pop(0) if difference.edits else None
        if self.world.meets("crashes", 0.2) or (edit and not edits.is_still_valid(edit, runs[edit.run.number])):
            self._edits[name] = self._difference(name)
        elif edit:
            edited = edits.edited(edit._replace(run=runs[edit.run.number]), self.world.now, "plan")
            self.memory.commit([edited], self.memory.conditions())
        else:
            for run in admitting.queued_runs(self.records[name], difference.added, len(runs), self.world.now, "plan"):
                runs.append(replace(run, history=[]))
                self.on_added(run)
            self.records[name].applying_since = None
            del self._edits[name]

    def _difference(self, name):
        return applying.difference(self.records[name], copy.deepcopy(self._runs(name)), self.orders[name])


def _for_build(spec, build):
    return spec if spec.is_experiment else replace(spec, inputs=spec.inputs | {"build": build})


def in_campaigns(world, runs):
    """Deals the runs out to campaigns, and puts some behind gates."""
    rng = world.rng
    for run in runs:
        run.campaign = rng.choice("abc") if "several campaigns" in world.troubles else "a"
        if not run.spec.is_experiment:
            run.spec = replace(_for_build(run.spec, "rc1"), param_inputs={"build": "@[Params.build]"})
        if "gates" in world.troubles:
            run.spec.gate, run.spec.needs = rng.choice(
                [("", ()), ("smoke", ()), ("", ("smoke",)), ("second", ("smoke",)), ("", ("second",))]
            )
    return runs
