"""The gcloud commands that give or take one role, for each kind of resource that gcloud has them for."""

from typing import Literal

from driftd.catalog.grants import Condition, Grant
from driftd.catalog.registry import kind_of
from driftd.model.advice import Command
from driftd.model.refs import REGIONS, Ref

_IN_PROJECT = "{name} --project={project}"
_IN_LOCATION = f"{_IN_PROJECT} --location={{location}}"
_IN_REGION = f"{_IN_PROJECT} --region={{location}}"
_IN_ZONE = f"{_IN_PROJECT} --zone={{location}}"

COMMANDS = {
    "disks": ("compute disks", _IN_ZONE),
    "images": ("compute images", _IN_PROJECT),
    "instances": ("compute instances", _IN_ZONE),
    "instanceTemplates": ("compute instance-templates", _IN_PROJECT),
    "snapshots": ("compute snapshots", _IN_PROJECT),
    "subnetworks": ("compute networks subnets", _IN_REGION),
    "artifacts.repositories": ("artifacts repositories", _IN_LOCATION),
    "iam.serviceAccounts": ("iam service-accounts", _IN_PROJECT),
    "iam.workloadIdentityPools": ("iam workload-identity-pools", f"{_IN_PROJECT} --location=global"),
    "kms.cryptoKeys": ("kms keys", f"{_IN_LOCATION} --keyring={{key_ring}}"),
    "kms.keyRings": ("kms keyrings", _IN_LOCATION),
    "logging.views": ("logging views", f"{_IN_LOCATION} --bucket={{bucket}}"),
    "projects.folders": ("resource-manager folders", "{name}"),
    "projects.organizations": ("organizations", "{name}"),
    "projects.projects": ("projects", "{name}"),
    "pubsub.subscriptions": ("pubsub subscriptions", _IN_PROJECT),
    "pubsub.topics": ("pubsub topics", _IN_PROJECT),
    "run.jobs": ("run jobs", _IN_REGION),
    "run.services": ("run services", _IN_REGION),
    "secrets.secrets": ("secrets", _IN_PROJECT),
    "storage.buckets": ("storage buckets", "gs://{name}"),
}
"""Each kind's command group, and the arguments that name one of its resources."""
_WITHOUT_CONDITIONS = ("subnetworks", "pubsub.subscriptions", "pubsub.topics", "run.jobs")
"""gcloud has no --condition for these."""
_SEPARATORS = ",;|~#"


def change_grant(verb: Literal["add", "remove"], whole: Ref, grant: Grant, condition: Condition | None) -> Command:
    """Return the command, or an empty one if gcloud cannot name exactly this grant."""
    kind = kind_of(whole)
    takes_condition = kind.name not in _WITHOUT_CONDITIONS
    is_regional_disk = kind.name == "disks" and whole.scope_type == REGIONS
    if kind.name not in COMMANDS or is_regional_disk or whole.name.startswith("-"):
        return ()
    # Without the flag, gcloud asks which binding is meant once a policy has any condition.
    text = _spelled(condition) if condition else "None"
    if not text or (grant.condition and not (condition and takes_condition)):
        return ()
    group, arguments = COMMANDS[kind.name]
    return (
        "gcloud",
        *group.split(),
        f"{verb}-iam-policy-binding",
        *(word.format_map(kind.variables(whole)) for word in arguments.split()),
        f"--member={grant.member}",
        f"--role={grant.role}",
        *([f"--condition={text}"] if takes_condition else []),
    )


def _spelled(condition: Condition) -> str:
    """gcloud splits the flag at commas, unless it starts with another separator between carets."""
    pairs = [f"{key}={text}" for key, text in condition._asdict().items() if text]
    separator = next((each for each in _SEPARATORS if each not in "".join(pairs)), None)
    if separator is None:
        return ""
    return ("" if separator == "," else f"^{separator}^") + separator.join(pairs)
