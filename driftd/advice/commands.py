"""Commands for advice, as argument lists. Reports quote them for the shell."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from driftd.model.findings import Command, Finding
from driftd.model.refs import GLOBAL, Ref


def gcloud(words: str, ref: Ref, *flags: str) -> Command:
    place = () if ref.scope_type == GLOBAL else (f"--{ref.scope_type.removesuffix('s')}={ref.location}",)
    return ("gcloud", "compute", *words.split(), ref.name, f"--project={ref.project}", *place, *flags)


def terraform_apply(*flags: str) -> Command:
    return ("terraform", "apply", *flags)


def for_opentofu(finding: Finding) -> Finding:
    commands = tuple(("tofu", *each[1:]) if each[0] == "terraform" else each for each in finding.commands)
    return replace(finding, commands=commands, advice=finding.advice.replace("`terraform ", "`tofu "))


def names(refs: Iterable[Ref]) -> list[str]:
    return sorted(ref.name for ref in refs)


def remove_from_pool(pool: Ref, vms: Iterable[Ref]) -> tuple[Command, ...]:
    return _by_zone("target-pools remove-instances", pool, vms)


def add_to_pool(pool: Ref, vms: Iterable[Ref]) -> tuple[Command, ...]:
    return _by_zone("target-pools add-instances", pool, vms)


def _by_zone(words: str, pool: Ref, vms: Iterable[Ref]) -> tuple[Command, ...]:
    by_zone: dict[str, list[Ref]] = defaultdict(list)
    for vm in vms:
        by_zone[vm.location].append(vm)
    return tuple(
        gcloud(words, pool, f"--instances-zone={zone}", f"--instances={','.join(names(vms))}")
        for zone, vms in sorted(by_zone.items())
    )
