"""Where in a repository the blocks of a plan's findings are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from driftd.config.schema import Config
from driftd.model.findings import Finding
from driftd.terraform.code.sources import sources_of

_NO_ROOT = "Findings have no location, since the plan's root is not known. Save the plan in its root's folder."


def located(findings: Sequence[Finding], config: Config, plan: str) -> tuple[list[Finding], list[str]]:
    """Also notes. The plan's root is the one in its folder, or else the only one that has all the findings' blocks."""
    if not (config.repos and findings):
        return list(findings), []
    roots = sources_of(config, has_plans=True).roots
    blocks = {finding.block or "" for finding in findings}
    # A block that the plan drops is in no root.
    known = {block for block in blocks if any(root.location(block) for root in roots)}
    fitting = [root for root in roots if root.folder.resolve() == Path(plan).parent.resolve()] or [
        root for root in roots if root.locations and all(map(root.location, known))
    ]
    if len(fitting) != 1:
        return list(findings), [_NO_ROOT]
    return [replace(finding, location=fitting[0].location(finding.block or "")) for finding in findings], []
