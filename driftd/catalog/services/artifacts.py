"""Artifact Registry's repositories."""

import re
from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.fields import CREATE_TIME
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import Override, default
from driftd.catalog.rest.meaning import Meaning
from driftd.model.refs import Ref

_SECONDS = {"m": 60, "h": 3600, "d": 86400}


def _as_age(raw: Any, owner: Ref) -> str:
    """A configuration may give an age in minutes, hours or days, and the API gives it in seconds."""
    match = re.fullmatch(r"(\d+)([mhd])", raw)
    return f"{int(match[1]) * _SECONDS[match[2]]}s" if match else values.as_duration(raw, owner)


MEANINGS = {
    "repositories": Meaning(
        noun="repository",
        console="artifacts/browse/{project}/{location}/{name}",
        grant_command=GrantCommand("artifacts repositories", flags="--location={location}"),
        fields=(CREATE_TIME,),
        overrides={
            "format": Override(convert=values.as_upper),
            "mode": default("STANDARD_REPOSITORY"),
            "cleanup_policies virtual_repository_config.upstream_policies": Override(key="id"),
            "cleanup_policies.condition.*_than": Override(convert=_as_age),
            "cleanup_policies.condition.tag_state": default("ANY"),
            "vulnerability_scanning_config.enablement_config": default("INHERITED"),
        },
    ),
}
