"""Secret Manager's secrets, and the state of their versions. A version's payload is never read."""

from contextlib import suppress
from datetime import datetime, timedelta

from driftd.catalog.compute.fields import CREATE_TIME
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import DURATION, Override
from driftd.catalog.rest.meaning import Case, Meaning
from driftd.catalog.tree import LeftOut
from driftd.model.changes import Change

PROJECT_QUOTA = 600


def _unless_rotated(case: Case, change: Change) -> Change | None:
    """When a rotation is due, Google sets the next one a period later, or clears the time if there is no period."""
    period, now = case.in_cloud("rotation.rotation_period"), case.scan.now
    with suppress(ValueError, TypeError, OverflowError):
        if (due := datetime.fromisoformat(str(change.expected))) > now:
            return change
        if not period:
            return change if change.actual else None
        if period != case.in_state("rotation.rotation_period"):
            return change
        if due < datetime.fromisoformat(str(change.actual)) <= now + timedelta(seconds=float(period[:-1])):
            return None
    return change


def _if_configured(_: Case, change: Change) -> Change | None:
    """The provider manages only the annotations that the configuration has, and state holds only those."""
    return None if change.expected is None else change


MEANINGS = {
    "secrets": Meaning(
        console="security/secret-manager/secret/{name}/overview",
        grant_command=GrantCommand("secrets"),
        fields=(CREATE_TIME,),
        overrides={
            "annotations": Override(api="annotations"),
            "rotation.rotation_period version_destroy_ttl": DURATION,
            "topics replication.user_managed.replicas": Override(type="set"),
        },
        allowances={"rotation.next_rotation_time": _unless_rotated, "annotations.*": _if_configured},
    ),
    "versions": Meaning(
        noun="secret version",
        console="security/secret-manager/secret/{secret}/versions",
        fields=(CREATE_TIME,),
        overrides={
            "enabled": Override(api="state", convert=lambda raw, _: raw in (True, "ENABLED")),
            "secret_data secret_data_wo": LeftOut("A payload cannot change, and driftd never asks for one"),
        },
        is_gone=lambda body: body.get("state") == "DESTROYED",
        outlives_destroy=lambda attributes: attributes.get("deletion_policy") == "DISABLE",
    ),
}
