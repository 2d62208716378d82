"""Commands for advice, as argument lists. Reports quote them for the shell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from driftd.model.advice import Command
from driftd.model.refs import GLOBAL, Ref

TERRAFORM = "terraform"
"""The program of a Terraform command until the advice is fitted to its root, which may use OpenTofu or Terragrunt."""
PLAIN = re.compile(r"[\w-]+")
"""A value that cannot change the meaning of one of gcloud's comma-separated flags."""


@dataclass(frozen=True, kw_only=True)
class RootSetup:
    """How to run Terraform for one state. Paths are as a command should show them."""

    folder: str
    environment: Mapping[str, str]
    var_files: Sequence[str] | None
    """This is ``None`` if the variables' values or the backend are in doubt."""
    backend_file: str | None
    needs_init: bool
    is_terragrunt: bool

    def commands(self, program: str, command: Command) -> list[Command]:
        """Return the commands that run a Terraform command in this root, from the current folder."""
        arguments = list(command[1:])
        env = ("env", *(f"{name}={value}" for name, value in self.environment.items())) if self.environment else ()
        if self.is_terragrunt:
            return [(*env, "terragrunt", "run", f"--working-dir={self.folder}", "--", *arguments)]
        if needs_variables(command):
            arguments[1:1] = (f"-var-file={file}" for file in self.var_files or ())
        start = (program, *([f"-chdir={self.folder}"] if self.folder != "." else []))
        backend = [f"-backend-config={self.backend_file}"] if self.backend_file else []
        init = [(*start, "init", "-reconfigure", *backend)] if self.needs_init else []
        return [*init, (*env, *start, *arguments)]


def needs_variables(command: Command) -> bool:
    return command[1] in ("apply", "plan", "import", "refresh", "destroy")


def gcloud(words: str, ref: Ref, *flags: str) -> Command:
    place = () if ref.scope_type == GLOBAL else (f"--{ref.scope_type.removesuffix('s')}={ref.location}",)
    return ("gcloud", "compute", *words.split(), ref.name, f"--project={ref.project}", *place, *flags)


def terraform_apply(*flags: str) -> Command:
    return (TERRAFORM, "apply", *flags)


def names(refs: Iterable[Ref]) -> str:
    return ",".join(sorted(ref.name for ref in refs))


def change_pool(verb: Literal["add", "remove"], pool: Ref, vms: Iterable[Ref]) -> tuple[Command, ...]:
    by_zone: dict[str, list[Ref]] = defaultdict(list)
    for vm in vms:
        by_zone[vm.location].append(vm)
    return tuple(
        gcloud(f"target-pools {verb}-instances", pool, f"--instances-zone={zone}", f"--instances={names(vms)}")
        for zone, vms in sorted(by_zone.items())
    )
