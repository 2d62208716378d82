"""What one scan covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from driftd.checks import select
from driftd.checks.check import Check
from driftd.config.baseline import load as load_baseline
from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.model.accepted import Baseline
from driftd.model.feed import Touched
from driftd.model.refs import ProjectFilter
from driftd.terraform.code.revisions import revision_of
from driftd.terraform.code.roots import Root
from driftd.terraform.code.sources import sources_of, with_code_beside


@dataclass(frozen=True)
class ScanScope:
    """A scan updates the current findings of these states, projects and checks, and leaves all others as they are."""

    states: Sequence[StateSource]
    plans: Sequence[str]
    project_filter: ProjectFilter
    checks: Sequence[Check]
    excluded: Sequence[str] = ()
    """The globs of ``exclude_states``."""
    roots: Sequence[Root] = ()
    notes: Sequence[str] = ()
    """Notes on what could not be read of the repositories."""
    touched: Touched | None = None
    """A partial scan judges only these resources."""
    baseline: Baseline | None = None
    left_out: Sequence[str] = ()
    """The folders and state files that ``exclude_states`` kept out of a search for roots."""
    repos: Sequence[Repo] = ()
    revision: int = revision_of(())
    """The revision of ``repos`` just before they were read."""

    def has_new_code(self) -> bool:
        return revision_of(self.repos) != self.revision

    @classmethod
    def of(cls, config: Config, plans: Sequence[str] = ()) -> Self:
        """Return the scope of a full scan: everything that the settings name."""
        checks = select(config.checks.enable, config.checks.disable)
        revision = revision_of(config.repos)
        found = with_code_beside(sources_of(config, has_plans=bool(plans)), config, plans)
        return cls(
            states=found.states,
            plans=plans,
            project_filter=config.project_filter,
            checks=checks,
            excluded=config.exclude_states,
            roots=found.roots,
            notes=found.notes,
            baseline=load_baseline(config.baseline) if config.baseline else None,
            left_out=found.left_out,
            repos=config.repos,
            revision=revision,
        )
