"""Reads whose answers are worked out, not stored: projects, places, machine types and image families."""

import re
from datetime import datetime

from driftd.sim.bodies import fingerprint
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.paths import ROOT, Target, singular
from driftd.sim.errors import not_found
from driftd.sim.messages import Body
from driftd.sim.store import project_number

# Google's own catalogues, in which every name is taken to exist.
BUILT_IN = frozenset({"machineTypes", "diskTypes", "gateways"})

_PLACE = re.compile(r"projects/(?P<project>[^/]+)(?:/(?P<kind>zones|regions)/(?P<name>[^/]+))?")


def zones_of(project: str, region: str) -> list[str]:
    return [f"{ROOT}projects/{project}/zones/{region.removeprefix('regions/')}-{letter}" for letter in "abc"]


def place(cloud: Cloud, path: str) -> Body:
    """Return the body of a project, region or zone."""
    match = _PLACE.fullmatch(path)
    if match is None:
        raise not_found(path)
    project, kind, name = match.groups()
    body: Body = {"kind": f"compute#{singular(kind or 'projects')}", "name": name or project, "selfLink": ROOT + path}
    if kind == "zones":
        body |= {"status": "UP", "region": f"{ROOT}projects/{project}/regions/{name.rpartition('-')[0]}"}
    elif kind == "regions":
        body |= {"status": "UP", "zones": zones_of(project, name)}
    else:
        body |= {
            "id": project_number(project),
            "commonInstanceMetadata": {"kind": "compute#metadata", "fingerprint": fingerprint(None)},
            "defaultNetworkTier": "PREMIUM",
            "xpnProjectStatus": "UNSPECIFIED_XPN_PROJECT_STATUS",
        }
    return body | cloud.world.get(path, {})


def xpn_host(cloud: Cloud, project: str) -> Body:
    """Return the Shared VPC host of a service project, or an empty body."""
    return cloud.world.get(f"projects/{project}/xpnHost", {})


def built_in(target: Target) -> Body:
    return {"kind": f"compute#{singular(target.collection)}", "name": target.name, "selfLink": target.link}


def newest_in_family(cloud: Cloud, project: str, family: str) -> str:
    """Return the path of the newest active image in a family."""
    created = {
        path: datetime.fromisoformat(image.get("creationTimestamp", "1970-01-01T00:00:00Z"))
        for path, image in cloud.bodies(project, "images").items()
        if image.get("family") == family and image.get("deprecated", {}).get("state", "ACTIVE") == "ACTIVE"
    }
    if not created:
        raise not_found(f"projects/{project}/global/images/family/{family}")
    return max(created, key=lambda path: (created[path], path))
