"""Find the Terraform root that each state or plan comes from, and what that root's code says about it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from driftd.engine.states import Input, pattern_keys
from driftd.model.addresses import without_indices
from driftd.model.findings import Basis, Finding
from driftd.model.resources import State
from driftd.terraform.backends.local import stable_path
from driftd.terraform.code.roots import Root
from driftd.terraform.code.sources import NO_FILE
from driftd.terraform.code.variables import name_of


@dataclass(frozen=True)
class Origin:
    """The root of one state or plan, and how to run Terraform there."""

    roots: Sequence[Root]
    """The roots that lead to the state, with the closest match first. There is usually one."""
    workspace: str | None = None
    """The state's workspace, or ``None`` if commands need not name it."""
    var_files: Sequence[Path] | None = ()
    """The ``-var-file`` paths that an apply needs, from the root's folder. ``None`` if they or the backend are unsure.
    """
    is_guess: bool = False
    """No backend leads to the state. The root only has some of its blocks."""
    is_distant: bool = False
    """The guess is a root above the state or in the current folder, so the state may still have other code."""

    @property
    def root(self) -> Root:
        return self.roots[0]

    @property
    def is_beside(self) -> bool:
        """Whether the root was read only because the state lies beside it."""
        return bool(self.root.given)


def origins(roots: Sequence[Root], items: Sequence[Input]) -> dict[str, Origin]:
    """Return each input's origin by the input's name. An input with no likely root is left out."""
    if not roots:
        return {}
    beside: dict[str, list[Root]] = defaultdict(list)
    for root in roots:
        for key in root.given:
            beside[key].append(root)
    own = _by_backend(roots, items, beside)
    found = _with_environments(own, roots)
    if not (rest := [(item, item.state) for item in items if item.state and item not in own]):
        return found
    named = [root for root in roots if not root.given]
    only = named if len(named) == 1 else []
    unlocated = [root for root in named if not root.states and root.locations]
    holders = {ref: item for item in reversed(own) if item.state for ref in item.state.refs}
    lineages = {item.name: item.state.lineage for item in own if item.state}
    for item, state in rest:
        nearby = [root for root in _nearest_first(item, beside) if _has_blocks(root, state) or _is_unread(root)]
        folders = {Path(item.key).parent, stable_path(Path(item.name).parent)} if Path(item.key).is_absolute() else ()
        if overlapping := {holders[ref].name for ref in state.refs if ref in holders}:
            holder = min(overlapping)
            # A plan or a copy has the holder's code. A state of another lineage only shares a resource with it.
            is_other = bool(state.lineage) and state.lineage != lineages[holder]
            found[item.name] = replace(found[holder], is_guess=is_other)
        elif likely := (
            [root for root in nearby if stable_path(root.folder) in folders]
            or [root for root in only if state.basis is Basis.PLAN and (_has_blocks(root, state) or _is_unread(root))]
            or [root for root in unlocated if _has_blocks(root, state)]
        ):
            is_one = len({(root.folder, root.selector) for root in likely if root.folder == likely[0].folder}) == 1
            files = likely[0].variables.files_for(likely[0].selector, None, ()) if is_one else None
            found[item.name] = Origin(likely, var_files=files, is_guess=True)
        elif nearby:
            found[item.name] = Origin(nearby, var_files=None, is_guess=True, is_distant=True)
    return found


def of_plan(roots: Sequence[Root], plan: str, findings: Sequence[Finding]) -> Origin | None:
    """Find a plan's root without any state: the root in its folder, or else the only one with the findings' blocks."""
    # A block that the plan drops is in no root.
    blocks = {f.block for f in findings if f.block and any(root.location(f.block) for root in roots)}
    fitting = [root for root in roots if root.folder.resolve() == Path(plan).parent.resolve()] or [
        root for root in roots if root.locations and all(map(root.location, blocks))
    ]
    return Origin(fitting, is_guess=True) if len(fitting) == 1 else None


def located(finding: Finding, origin: Origin | None) -> Finding:
    """Give a finding the place of its block in the code of its state's or plan's root."""
    return replace(finding, location=origin.root.location(finding.block)) if origin and finding.block else finding


def _nearest_first(item: Input, beside: Mapping[str, Sequence[Root]]) -> list[Root]:
    roots = beside.get(item.key if Path(item.key).is_absolute() else NO_FILE, ())
    above = Path(item.key).parents
    steps_up = {folder: steps for steps, folder in enumerate(above)}
    return sorted(roots, key=lambda root: steps_up.get(stable_path(root.folder), len(above)))


_Owners = dict[Input, list[tuple[Root, str | None]]]
"""For each state, the roots whose backend leads to it, and its workspace in each."""


def _by_backend(roots: Sequence[Root], items: Sequence[Input], beside: Mapping[str, Sequence[Root]]) -> _Owners:
    by_pattern: dict[str, list[Root]] = defaultdict(list)
    for root in roots:
        for key in pattern_keys(root.states.source) if root.states else ():
            by_pattern[key].append(root)
    found: _Owners = {}
    for item in items:
        keys = sorted((key for key in item.patterns if key in by_pattern), key=lambda key: (-len(key), key))
        own = [(root, root.workspace(item.name)) for key in keys for root in by_pattern[key]]
        if own := own or [(root, root.given[item.key]) for root in beside.get(item.key, ()) if root.given[item.key]]:
            if own[1:] and (state := item.state):
                own = sorted(own, key=lambda each: not _has_blocks(each[0], state))
            found[item] = own
    return found


def _with_environments(own: _Owners, roots: Sequence[Root]) -> dict[str, Origin]:
    """Give each state the workspace and the files of values that set it apart from its folder's other states."""
    environments: dict[Path, set[tuple[Path | None, str | None]]] = defaultdict(set)
    for root in roots:
        environments[root.folder].update((root.selector, each) for each in ("default", *root.local_workspaces))
    for (root, workspace), *_ in own.values():
        environments[root.folder].add((root.selector, workspace or "default"))
    names = {folder: Counter(name_of(*each) for each in known) for folder, known in environments.items()}
    states = Counter(id(each[0][0]) for each in own.values())
    found = {}
    for item, each in own.items():
        root, workspace = each[0]
        name = name_of(root.selector, workspace)
        others = {other for other, times in names[root.folder].items() if other != name or times > 1}
        files = root.variables.files_for(root.selector, workspace, others)
        is_only = workspace == "default" and states[id(root)] == 1 and not root.local_workspaces
        found[item.name] = Origin([root for root, _ in each], None if is_only else workspace, files)
    return found


def _has_blocks(root: Root, state: State) -> bool:
    return any(root.location(without_indices(claim.address)) for claim in state.claims)


def _is_unread(root: Root) -> bool:
    """Return whether a file of the root could not be read, so that it may have any block."""
    return any(rule.block == "*" for rule in root.rules)


def without_rules(found: Mapping[str, Origin]) -> frozenset[tuple[str, str]]:
    """Return the policies whose block writes no rule of its own, each as its state's name and its block's address."""
    return frozenset(
        (name, block)
        for name, origin in found.items()
        for block in origin.root.without_rules
        if all(block in root.without_rules for root in origin.roots)
    )
