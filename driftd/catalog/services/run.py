"""Cloud Run's services and jobs.

A deploy from outside Terraform is drift in what it changes, such as the image or the traffic. The marks that it
leaves beside those are not, so ``ignore_changes`` on the image is all that a team with its own pipeline needs.
"""

import re
from decimal import Decimal
from itertools import combinations
from typing import Any

from driftd.catalog import grants, values
from driftd.catalog.compute.fields import unique_id
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import DURATION, FILLED_IN, SECRET, Override, Table, choice, default
from driftd.catalog.rest.meaning import Case, Given, Meaning
from driftd.catalog.sets import tail
from driftd.catalog.tree import UNKNOWN, Document, pick
from driftd.model.changes import Change
from driftd.model.refs import Ref

_QUANTITY = re.compile(r"(\d*\.?\d+)(m|[kMGT]|[KMGT]i|)")
_UNITS: dict[str, Decimal | int] = {"m": Decimal("0.001"), "": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_UNITS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_INGRESS = tuple(f"INGRESS_TRAFFIC_{each}" for each in ("NONE", "INTERNAL_ONLY", "INTERNAL_LOAD_BALANCER", "ALL"))
"""The narrowest setting is first."""
_OPENED_BY = {"invoker_iam_disabled": True, "iap_enabled": False, "default_uri_disabled": False}
_CLIENT_MARKS = (
    "client client_version template.labels.client.knative.dev/nonce *annotations.client.knative.dev/user-image"
)


def _as_quantity(raw: Any, owner: Ref) -> str:
    """Give one spelling to 1 and 1000m, and to 1Gi and 1024Mi."""
    if not (match := _QUANTITY.fullmatch(text := values.as_text(raw, owner))):
        return text
    amount = Decimal(match[1]) * _UNITS[match[2]]
    unit = next((unit for unit in ("Gi", "Mi", "G", "M") if amount and amount % _UNITS[unit] == 0), "")
    return f"{(amount / _UNITS[unit]).normalize():f}{unit}"


def _as_limits(raw: Any, owner: Ref) -> dict[str, str]:
    return {key: _as_quantity(value, owner) for key, value in raw.items()}


def _annotations(attributes: Document, _: Ref) -> Any:
    """Since provider 5, ``annotations`` has only the configured keys."""
    return attributes.get("effective_annotations", attributes.get("annotations", UNKNOWN))


def _deployed(case: Case, change: Change) -> Change | None:
    """Each deploy raises the generation, and records the tool that made it."""
    before, after = str(case.in_state("generation")), str(case.in_cloud("generation"))
    return None if before.isdecimal() and after.isdecimal() and int(before) < int(after) else change


def _unless_filled_in(_: Case, change: Change) -> Change | None:
    """Google chooses the CPU of a container whose limits leave it out."""
    return None if change.expected is None else change


def _widens(_: Case, change: Change) -> bool:
    if change.field == "ingress":
        return (change.expected, change.actual) in list(combinations(_INGRESS, 2))
    return (change.field, change.actual) in _OPENED_BY.items()


def _first_api_grants(attributes: Document) -> Given:
    """The grant types of Cloud Run's first API act on the same services as those of the second."""
    path = f"projects/{attributes['project']}/locations/{attributes['location']}/services/{tail(attributes['service'])}"
    own = {**attributes, "members": pick(attributes, "members") or pick(attributes, "member")}
    return Given(f"//run.googleapis.com/{path}", [own] if "role" in own else grants.declared_bindings(attributes))


GIVERS = {f"google_cloud_run_service_iam_{sort}": _first_api_grants for sort in ("member", "binding", "policy")}

_OVERRIDES: Table = {
    "annotations": Override(api="annotations", in_state=_annotations),
    "*.containers.env": Override(key="name"),
    "*.env.value *.args *.command *.http_headers.value build_config.environment_variables": SECRET,
    "*.args *.command": Override(ordered=True),
    "*.resources.limits": Override(whole=_as_limits),
    "*.empty_dir.size_limit": Override(convert=_as_quantity),
    "*template.timeout": DURATION,
    "*.resources.limits *template.service_account *template.timeout": FILLED_IN,
    "*.http_get.path": default("/"),
    "launch_stage": choice("GA"),
}


def _meaning(noun: str, console: str, overrides: Table, **options: Any) -> Meaning:
    return Meaning(
        noun=noun,
        console=console,
        overrides={**_OVERRIDES, **overrides},
        fields=(unique_id("uid", "uid"),),
        is_gone=lambda body: bool(body.get("deleteTime")),
        state_marks=("generation",),
        api_marks=("generation",),
        allowances={f"{_CLIENT_MARKS} template.revision": _deployed, "*.limits.cpu": _unless_filled_in},
        **options,
    )


MEANINGS = {
    "services": _meaning(
        "Cloud Run service",
        "run/detail/{location}/{name}",
        {"ingress": choice(_INGRESS[-1]), "scaling.scaling_mode": choice("AUTOMATIC")},
        grant_command=GrantCommand("run services", flags="--region={location}"),
        widens=_widens,
    ),
    "jobs": _meaning(
        "Cloud Run job",
        "run/jobs/details/{location}/{name}",
        {"template.task_count": default(1)},
        grant_command=GrantCommand("run jobs", flags="--region={location}", takes_condition=False),
    ),
}
