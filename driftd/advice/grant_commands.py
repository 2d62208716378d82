"""The gcloud commands that give or take one role, for each kind of resource that gcloud has them for."""

from typing import Literal

from driftd.catalog.entry import GrantCommand, Kind
from driftd.catalog.grants import Condition, Grant
from driftd.catalog.registry import kind_of
from driftd.model.advice import Command
from driftd.model.refs import REGIONS, Ref

_OF_COMPUTE = {
    "disks": GrantCommand("compute disks", flags="--zone={location}"),
    "images": GrantCommand("compute images"),
    "instances": GrantCommand("compute instances", flags="--zone={location}"),
    "instanceTemplates": GrantCommand("compute instance-templates"),
    "snapshots": GrantCommand("compute snapshots"),
    "subnetworks": GrantCommand("compute networks subnets", flags="--region={location}", takes_condition=False),
}
_SEPARATORS = ",;|~#"


def command_for(kind: Kind) -> GrantCommand | None:
    return kind.grant_command or _OF_COMPUTE.get(kind.name)


def change_grant(verb: Literal["add", "remove"], whole: Ref, grant: Grant, condition: Condition | None) -> Command:
    """Return the command, or an empty one if gcloud cannot name exactly this grant."""
    kind = kind_of(whole)
    command = command_for(kind)
    is_regional_disk = kind.name == "disks" and whole.scope_type == REGIONS
    if command is None or is_regional_disk or whole.name.startswith("-"):
        return ()
    # Without the flag, gcloud asks which binding is meant once a policy has any condition.
    text = _spelled(condition) if condition else "None"
    if not text or (grant.condition and not (condition and command.takes_condition)):
        return ()
    return (
        "gcloud",
        *command.group.split(),
        f"{verb}-iam-policy-binding",
        *(word.format_map(kind.variables(whole)) for word in f"{command.arguments} {command.flags}".split()),
        f"--member={grant.member}",
        f"--role={grant.role}",
        *([f"--condition={text}"] if command.takes_condition else []),
    )


def _spelled(condition: Condition) -> str:
    """gcloud splits the flag at commas, unless it starts with another separator between carets."""
    pairs = [f"{key}={text}" for key, text in condition._asdict().items() if text]
    separator = next((each for each in _SEPARATORS if each not in "".join(pairs)), None)
    if separator is None:
        return ""
    return ("" if separator == "," else f"^{separator}^") + separator.join(pairs)
