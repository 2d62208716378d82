"""Commands for advice, as argument lists. Reports quote them for the shell."""

from collections import defaultdict
from collections.abc import Iterable

from driftd.model.findings import Command
from driftd.model.refs import GLOBAL, Ref


def gcloud(words: str, ref: Ref, *flags: str) -> Command:
    place = () if ref.scope_type == GLOBAL else (f"--{ref.scope_type.removesuffix('s')}={ref.location}",)
    return ("gcloud", "compute", *words.split(), ref.name, f"--project={ref.project}", *place, *flags)


def terraform_apply(*flags: str) -> Command:
    return ("terraform", "apply", *flags)


def names(refs: Iterable[Ref]) -> list[str]:
    return sorted(ref.name for ref in refs)


def remove_from_pool(pool: Ref, vms: Iterable[Ref]) -> tuple[Command, ...]:
    by_zone: dict[str, list[Ref]] = defaultdict(list)
    for vm in vms:
        by_zone[vm.location].append(vm)
    return tuple(
        gcloud("target-pools remove-instances", pool, f"--instances-zone={zone}", f"--instances={','.join(names(vms))}")
        for zone, vms in sorted(by_zone.items())
    )
