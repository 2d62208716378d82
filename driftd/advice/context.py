"""What advice is built from, apart from the finding itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from driftd.advice.commands import RootSetup
from driftd.compare.evidence import Evidence
from driftd.model.advice import Advice, Command
from driftd.model.findings import Finding
from driftd.model.reads import Answer, Read

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Context:
    evidence: Evidence
    findings: Sequence[Finding]
    """All the findings of the report."""
    fetched: Mapping[Read, Answer] = field(default_factory=dict)
    """The answers to ``attributes.reads``, which only advice needs."""
    roots: Mapping[str, RootSetup] = field(default_factory=dict)
    """How to run Terraform for each state whose root is known, by the state's name."""
    earlier: Mapping[str, Advice] = field(default_factory=dict)
    """The advice that the last report gave, by finding ID."""
    ack_flags: Command = ()
    """The flags that let `driftd ack` run as copied from any folder."""
    fixes: Mapping[str, Command] = field(default_factory=dict)
    """The `driftd fix` command for each finding that it would repair, by finding ID."""
    warnings: Callable[[Finding, tuple[Command, ...]], Sequence[str]] = lambda *_: ()
    """Returns the risks of running a finding's commands, which are given before they are fitted to a root."""

    def source_of(self, finding: Finding) -> str:
        """Return the state that a finding's commands act on. Of several that manage its resource, that is the last."""
        owners = self.evidence.estate.owners.get(finding.subject, ())
        return owners[-1].source if len(owners) > 1 else finding.source or ""

    def program(self, finding: Finding) -> str:
        """Return ``tofu`` if OpenTofu wrote the state that a finding's commands act on, and else ``terraform``."""
        return "tofu" if self.source_of(finding) in self._by_opentofu else "terraform"

    @cached_property
    def _by_opentofu(self) -> set[str]:
        estate = self.evidence.estate
        return {state.source for state in (*estate.states, *estate.superseded) if state.is_opentofu}


def once_per_report(compute: Callable[[Context], Result]) -> Callable[[Context], Result]:
    """Keep a function's result for as long as the context lives, so that all the findings share it."""
    results: WeakKeyDictionary[Context, Result] = WeakKeyDictionary()

    @wraps(compute)
    def cached(context: Context) -> Result:
        if context not in results:
            results[context] = compute(context)
        return results[context]

    return cached
