"""The text of a finding that state has absorbed: how to put the value back, and how to accept it."""

from dataclasses import replace

from driftd.advice.commands import terraform_apply
from driftd.catalog import kind_of
from driftd.checks import CHECKS
from driftd.checks.compute.access import SSH_KEY_ADDED
from driftd.checks.compute.attachments import STILL_ATTACHED
from driftd.checks.existence import MISSING
from driftd.model.findings import Command, Finding
from driftd.model.text import series

_ABSORBED = "State was changed to match the cloud, so Terraform's state no longer shows this."


def worded_as_absorbed(finding: Finding) -> Finding:
    advice, commands = _repair(finding)
    return replace(
        finding,
        message=_message(finding),
        advice=f"{advice} If the change was meant, acknowledge it.",
        commands=(*commands, ("driftd", "ack", finding.id)),
    )


def _message(finding: Finding) -> str:
    if finding.check == MISSING.name:
        return f"This {kind_of(finding.resource).noun} was deleted outside Terraform, and then dropped from state."
    if finding.check == SSH_KEY_ADDED.name:
        return f"An SSH key was added outside Terraform. {_ABSORBED}"
    return f"{finding.message.removesuffix(f' {_ABSORBED}')} {_ABSORBED}"


def _repair(finding: Finding) -> tuple[str, tuple[Command, ...]]:
    """Worked out anew, since the commands from when it was open may name an old address or an old list of pools."""
    check = CHECKS[finding.check]
    if check.reword:
        reworded = check.with_changes(finding, finding.changes)
        return reworded.advice, reworded.commands
    if check is SSH_KEY_ADDED:
        return f"If a refresh hid it, remove the key from {series(f'`{c.field}`' for c in finding.changes)}.", ()
    if check is STILL_ATTACHED:
        fix = ("driftd", "fix", "--finding", finding.id, "--apply")
        return "If a refresh hid it, `driftd fix` detaches the pool, after showing what it would write.", (fix,)
    apply = terraform_apply(f"-target={finding.address}")
    if check is MISSING:
        return "If the configuration still declares it, `terraform apply` creates it again.", (apply,)
    return "If a refresh hid it, `terraform apply` puts it back.", (apply,)
