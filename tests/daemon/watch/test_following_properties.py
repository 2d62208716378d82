"""A seeded property: whatever polls saw or missed, they change nothing of what the next scheduled scan finds."""

import tempfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from driftd.sim import Fault, Simulator
from tests.daemon.watch.following import following
from tests.estate import API, Estate, Timeline, labelled, without_fixes
from tests.repair.repair_driver import RepairDriver
from tests.terraform.backends.servers import Reply, serving

PROJECTS, VALUES = ("acme", "beta"), ("a", "b", "c")


class Team:
    """Edits and applies in two projects, each with a state. `beta`'s is served over HTTP, where no lock shows."""

    def __init__(self, estate):
        self.estate, self.sim, self.world = estate, estate.sim, estate.world
        self.states, self.serials, self.paths, self.applying = {}, dict.fromkeys(PROJECTS, 1), {}, {}
        self.is_heard = True
        for estate.project in PROJECTS:
            estate.resources = self.states[estate.project] = []
            pool, template = estate.pool("lb"), estate.template("t")
            group = estate.group("web", template, pools=[pool], size=1)
            machines = [estate.vm(f"vm-{number}", env="a") for number in range(2)]
            self.paths[estate.project] = {"pool": pool, "template": template, "group": group, "machines": machines}
            self.save(estate.project)
        self.original = deepcopy(self.world)

    def save(self, project):
        self.estate.save(
            f"{project}.tfstate", lineage=project, serial=self.serials[project], resources=self.states[project]
        )

    def write(self, path, body, caller=None):
        """A body of `None` deletes."""
        verb = "delete" if body is None else "patch" if path in self.world else "insert"
        if body is None:
            self.world.pop(path, None)
        else:
            self.world[path] = self.world.get(path, deepcopy(self.original.get(path, {}))) | body
        if self.is_heard:
            self.sim.record(path, verb, caller=caller)

    def edit(self, project, what, number):
        paths, value = self.paths[project], VALUES[number]
        extra = f"{paths['template']}-extra"
        template = {"name": "t-extra", "selfLink": API + extra, "id": "9", "creationTimestamp": "2020-01-01T00:00:00Z"}
        used = extra if extra in self.world and number else paths["template"]
        self.write(
            *{
                "label": (paths["machines"][number % 2], {"labels": {"env": value}}),
                "delete": (paths["machines"][number % 2], None),
                "pools": (paths["group"], {"targetPools": [API + paths["pool"]] if number else []}),
                "template": (extra, template | {"properties": {}} if number else None),
                "version": (paths["group"], {"versions": [{"instanceTemplate": API + used}]}),
            }[what]
        )

    def start_apply(self, project, number):
        """It sets a label that no edit does, since a value that was drift first is absorbed by design."""
        if project not in self.applying:
            self.lock(project).write_text('{"Operation": "OperationTypeApply", "Created": "2999-01-01T00:00:00Z"}')
            labels = {"env": f"applied-{self.serials[project]}"}
            self.applying[project] = (self.paths[project]["machines"][number % 2], labels)
            self.write(self.applying[project][0], {"labels": labels}, "ci@acme.iam.gserviceaccount.com")

    def end_apply(self, project):
        if project in self.applying:
            path, labels = self.applying.pop(project)
            self.estate.resources = self.states[project]
            self.estate.attributes(path).update(labelled(**labels))
            self.serials[project] += 1
            self.save(project)
            self.lock(project).unlink()

    def lock(self, project):
        return self.estate.folder / f".{project}.tfstate.lock.info"


def essence(report, *, statuses=True):
    blank = {"first_seen": None, "last_seen": None, "changed_by": None} | ({} if statuses else {"status": None})
    return [replace(finding, **blank) for finding in without_fixes(report)], report.gaps


project, number = st.sampled_from(PROJECTS), st.integers(0, 2)
edits = st.sampled_from(["label", "delete", "pools", "template", "version"])
step = st.one_of(
    st.tuples(st.just("edit"), project, edits, number),
    st.tuples(st.just("edit"), project, edits, number),
    st.tuples(st.just("start_apply"), project, number),
    st.tuples(st.just("end_apply"), project),
)
# What happens, whether its event is lost, and the poll that follows it.
turn = st.tuples(step, st.sampled_from([False, False, True]), st.sampled_from([None, "poll", "poll", "failing poll"]))


@settings(max_examples=40)
@given(
    turns=st.lists(turn, min_size=6, max_size=14),
    source=st.sampled_from(["operations", "audit-logs"]),
    is_lossy=st.booleans(),
)
def test_partial_scans_then_a_full_one_give_what_the_full_one_gives_alone(tmp_path, turns, source, is_lossy):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))

    def state(_):
        return Reply(data := (folder / "beta.tfstate").read_bytes(), headers={"ETag": hash(data)})

    with Simulator() as sim, serving(state) as backend:
        team = Team(estate := Estate(sim, folder))
        shop, states = RepairDriver(estate, Timeline(estate)), [folder / "acme.tfstate", f"{backend.url}/state"]
        policy = {"mode": "enforce", "grace": "0s"}
        with following(shop, states=states, changes={"source": source}, policy=policy) as daemon:
            for (name, *arguments), is_lost, poll in turns:
                team.is_heard = not (is_lossy and is_lost)
                getattr(team, name)(*arguments)
                if poll:
                    is_failing = is_lossy and poll == "failing poll"
                    sim.faults[:] = [Fault("unavailable", skip=1, times=4)] if is_failing else []
                    world = deepcopy(sim.world)
                    daemon.poll()
                    assert (shop.writes, sim.world) == ([], world)
            sim.faults.clear()
            for name in PROJECTS:
                team.end_apply(name)
            daemon.poll()
            assert (shop.writes, shop.journal()) == ([], [])

            alone = estate.scan(*states, now=shop.timeline.now)
            if not is_lossy:
                assert essence(daemon.report, statuses=False) == essence(alone, statuses=False)
            assert essence(daemon.scan()) == essence(alone)
