"""Index every block of a root, through all its module calls: where it is, what it ignores and what it declares."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from driftd.catalog.registry import is_service_type
from driftd.model.accepted import UNKNOWN, IgnoreRule
from driftd.model.code import Code
from driftd.model.findings import Location
from driftd.model.globs import matches
from driftd.terraform.code.evaluation.root import evaluate
from driftd.terraform.code.initialised import Installed
from driftd.terraform.code.modules import Declared, FileLine, Module, is_local
from driftd.terraform.code.syntax import Definitions

_MOST_CALLS = 5000
_DEEPEST = 50
_OUTDATED = "is installed in another version, so its code is not compared with state. Run `terraform init`."


@dataclass
class Declarations:
    """The blocks of one root. Addresses here have no instance keys."""

    blocks: set[str] = field(default_factory=set)
    """Every resource block and module call that was read, those of installed modules included."""
    location: Callable[[FileLine], Location | None] = lambda _: None
    describe: Callable[[FileLine], str] = str
    definitions: dict[str, Definitions] = field(default_factory=dict)
    """Maps the prefix of each module that was wholly read, and is not an outdated copy, to what it defines."""
    notes: list[str] = field(default_factory=list)
    folder: Path | None = None
    """The root module was read here, which may be in Terragrunt's cache."""

    @cached_property
    def code(self) -> Code:
        """What the code fixes. It is worked out on first use."""
        return evaluate(
            self.definitions,
            lambda written: self.location(FileLine(Path(written.file), written.line)),
            lambda written: self.describe(FileLine(Path(written.file), written.line)),
            self.notes,
        )


@dataclass
class BlockIndex:
    module: Callable[[Path], Module]
    installed: Mapping[str, Installed]
    location: Callable[[FileLine], Location | None]
    """This function returns ``None`` for a file outside the repository."""
    describe: Callable[[FileLine], str]
    locations: dict[str, Location] = field(default_factory=dict)
    """Maps the address of each resource block and module call inside the repository to its location."""
    rules: list[IgnoreRule] = field(default_factory=list)
    """There is a rule for each `ignore_changes`, and for each unread module. None of them names a source."""
    without_rules: set[str] = field(default_factory=set)
    """The addresses of the Cloud Armor policies whose block writes no rule of its own."""
    unread_files: dict[Path, str] = field(default_factory=dict)
    unread_calls: dict[str, str] = field(default_factory=dict)
    """Maps the address of each unread module to the reason."""
    declarations: Declarations = field(default_factory=Declarations)
    _calls: int = 0

    def __post_init__(self) -> None:
        self.declarations.location, self.declarations.describe = self.location, self.describe

    def add(self, folder: Path, prefix: str = "", above: tuple[str, ...] = ()) -> None:
        """Add a module. ``prefix`` starts its blocks' addresses, and ``above`` holds the folders of its callers."""
        module, above = self.module(folder), (*above, os.path.realpath(folder))
        self.declarations.folder = self.declarations.folder or folder
        if module.problems:
            self.unread_files |= module.problems
            self._mark_unknown(f"{prefix}*", f"{next(iter(module.problems)).name} was not read")
        elif module.files:
            self.declarations.definitions[prefix] = module.definitions
        for name, block in module.blocks.items():
            self.declarations.blocks.add(prefix + name)
            if location := self.location(block.place):
                self.locations[prefix + name] = location
            if name.partition(".")[0].endswith("_security_policy") and not (block.has_rules or module.problems):
                self.without_rules.add(prefix + name)
            if name.startswith("module."):
                self._follow(prefix + name, block, folder, above)
            elif block.ignored_at and (name.startswith("google_compute_") or is_service_type(name.partition(".")[0])):
                note = self.describe(block.ignored_at)
                self.rules.append(IgnoreRule(block=prefix + name, ignore_changes=block.ignore_changes, note=note))
        if module.moves:
            self._follow_moves(module, prefix)

    def _follow(self, address: str, call: Declared, caller: Path, above: tuple[str, ...]) -> None:
        key = ".".join(address.split(".")[1::2])
        installed = None if is_local(call.source) else self.installed.get(key)
        folder = Path(installed.dir) if installed else caller / str(call.source) if is_local(call.source) else None
        self._calls += 1
        if folder is None:
            cause = "is not installed"
        elif os.path.realpath(folder) in above:
            cause = "calls itself"
        elif self._calls > _MOST_CALLS or len(above) > _DEEPEST:
            cause = f"is past the limit of {_MOST_CALLS:,} calls, {_DEEPEST} deep"
        else:
            self.add(Path(os.path.realpath(folder)), f"{address}.", above)
            if installed and not installed.is_current(call.source, call.version):
                self.declarations.definitions.pop(f"{address}.", None)
                self.declarations.notes.append(f"{self.describe(call.place)}: {address} {_OUTDATED}")
            return
        self.unread_calls[address] = cause
        self._mark_unknown(f"{address}.*", f"the module {cause}")

    def _mark_unknown(self, blocks: str, cause: str) -> None:
        self.rules.append(IgnoreRule(block=blocks, ignore_changes=UNKNOWN, note=cause))

    def _follow_moves(self, module: Module, prefix: str) -> None:
        """Copy each moved block's rules and location to its old address, which state uses until the next apply."""
        locations = [(address, at) for address, at in self.locations.items() if address.startswith(prefix)]
        rules = [(rule.block, rule) for rule in self.rules if rule.block and rule.block.startswith(prefix)]
        moves = {old: new for old, new in module.moves if old and old != new}
        for old, new in moves.items():
            for _ in range(_DEEPEST):
                new = new if new in module.blocks else moves.get(new, new)
            was, now = prefix + old, prefix + new
            own = [replace(r, block=was + b.removeprefix(now)) for b, r in rules if f"{b}.".startswith(f"{now}.")]
            is_unread = any(r.ignore_changes == UNKNOWN and matches(b, now) for b, r in rules)
            # With the old block still there, only some of its instances are moving.
            if is_unread or (own and old in module.blocks):
                self._mark_unknown(f"{was}.*" if was.split(".")[-2:-1] == ["module"] else was, "it is being moved")
            elif old not in module.blocks:
                self.rules += own
                self.locations |= {
                    was + b.removeprefix(now): at for b, at in locations if f"{b}.".startswith(f"{now}.")
                }
