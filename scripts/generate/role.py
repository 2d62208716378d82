"""The permissions of the Terraform module's read role, from the catalog."""

import json
from pathlib import Path

from driftd.catalog import KINDS
from scripts.generate import ROOT

READ_PERMISSIONS = ROOT / "deploy" / "terraform" / "read-permissions.json"


def files() -> dict[Path, str]:
    permissions = {"compute.images.getFromFamily"}
    for kind in KINDS.values():
        permissions.add(f"compute.{kind.name}.list")
        # Only what a state can hold is ever fetched singly.
        permissions.update(f"compute.{s.permission or kind.name}.get" for s in kind.scopes if s.terraform_types)
    return {READ_PERMISSIONS: json.dumps(sorted(permissions), indent=2) + "\n"}
