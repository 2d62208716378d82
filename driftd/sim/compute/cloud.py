"""The store as Compute uses it: indexed by collection, with the state that no resource's body holds."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from driftd.sim.compute.paths import Target
from driftd.sim.errors import not_found
from driftd.sim.messages import Body
from driftd.sim.store import Store, project_number

_CHILDREN = {
    "crossSiteNetworks": ("wireGroups",),
    "instanceGroupManagers": ("perInstanceConfigs", "resizeRequests"),
    "networkEndpointGroups": ("networkEndpoints",),
    "routers": ("routePolicies",),
}


@dataclass(eq=False, repr=False)
class Cloud(Store):
    absent_parts_are_invalid: bool = False
    abandoned: set[str] = field(default_factory=set)
    grouped: dict[str, set[str]] = field(default_factory=dict)
    # The VMs that a finished operation has yet to take out of each pool.
    leaving: dict[str, list[str]] = field(default_factory=dict)
    operations: dict[str, Body] = field(default_factory=dict)
    # The simulated seconds that each slow operation has left, by its name.
    running: dict[str, float] = field(default_factory=dict)
    # The operation that each method, path and `requestId` got, which a retry gets again.
    answered: dict[tuple[str, str, str | None], Body] = field(default_factory=dict)
    _indexed: list[str] = field(default_factory=list)
    _index: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    _ids: dict[str, str] = field(default_factory=dict)
    _operations_indexed: list[str] = field(default_factory=list)
    _operations_index: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._ids = {path: body["id"] for path, body in self.world.items() if "id" in body}

    def last_id(self, target: Target) -> str:
        """Return a resource's ID, or its last known ID if it is gone, or else an empty text."""
        if body := self.world.get(target.path):
            self._ids[target.path] = body.get("id", "")
        return str(self._ids.get(target.path) or ("" if target.collection else project_number(target.project)))

    def operation_paths(self, project: str) -> list[str]:
        """Return a project's sorted operation paths. They have their own index, so a large world slows no poll."""
        keys = list(self.operations)
        if keys != self._operations_indexed:
            index = defaultdict(list)
            for path in sorted(keys):
                index[path.split("/")[1] if path.startswith("projects/") else ""].append(path)
            self._operations_indexed, self._operations_index = keys, index
        return self._operations_index.get(project, [])

    def paths(self, project: str, collection: str) -> list[str]:
        """Return the sorted paths of a collection, in every scope."""
        self._refresh_index()
        return self._index.get((project, collection), [])

    def children(self, parent: Target, collection: str) -> list[str]:
        """Return the sorted paths of one collection below a resource."""
        self._refresh_index()
        return self._index.get((parent.path, collection), [])

    def _refresh_index(self) -> None:
        # Callers edit `world` directly, so the index can only be checked against it. Comparing the keys takes about
        # a millisecond per 100,000, where filtering and sorting them for every page would take a hundred.
        keys = list(self.world)
        if keys == self._indexed:
            return
        index = defaultdict(list)
        for path in sorted(keys):
            target = Target.parse(path)
            if target and target.child:
                index[target.path, target.verb].append(path)
            elif target and target.name and not target.verb:
                index[target.project, target.collection].append(path)
        self._indexed, self._index = keys, index

    def bodies(self, project: str, collection: str) -> dict[str, Body]:
        return {path: body for path in self.paths(project, collection) if (body := self.world.get(path)) is not None}

    def locate(self, target: Target) -> Target:
        """Find the resource that has this name or numeric ID, or raise a 404."""
        if target.path in self.world:
            return target
        if target.name.isdigit():
            for path, body in self.bodies(target.project, target.collection).items():
                named = replace(target, name=path.rpartition("/")[2])
                if str(body.get("id")) == target.name and named.path == path:
                    return named
        raise not_found(target.path)

    def get(self, target: Target) -> Body:
        return self.world[self.locate(target).path]

    def remove(self, target: Target) -> Body:
        """Delete a resource with its children and IAM policy, so that a new one of that name does not inherit them."""
        self.last_id(target)
        held = [path for each in _CHILDREN.get(target.collection, ()) for path in self.children(target, each)]
        for path in (*held, f"{target.path}/iamPolicy"):
            self.world.pop(path, None)
        return self.world.pop(target.path)
