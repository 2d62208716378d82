"""An advised apply has its environment's values, or is not given."""

import pytest

from tests.estate import scan
from tests.terraform.code.tree import VM, backend, resource, write

CODE = resource() + 'variable "size" {}\n'
APPLY = f"apply -target={VM}.vm"
WORKSPACE = "terraform.tfstate.d/prod/terraform.tfstate"


@pytest.fixture(params=["repo", "state"])
def advised(request, estate, monkeypatch):
    def run(files, state):
        del estate.world[estate.vm("vm")]
        estate.save(f"root/{state}")
        monkeypatch.chdir(write(estate.folder / "root", {"terraform.tfvars": "size = 1"} | files))
        states, repos = ([state], []) if request.param == "state" else ([], ["."])
        [finding] = scan(estate.sim.url, states, repos=repos).findings
        assert bool(finding.commands) != ("cannot tell which `-var-file`" in finding.advice)
        return [" ".join(command) for command in finding.commands]

    return run


def with_values(file):
    return APPLY.replace("apply", f"apply -var-file={file}")


@pytest.mark.parametrize(
    ("selector", "files", "right"),
    [
        ("env/prod.local.tfbackend", ["env/prod.tfvars"], "env/prod.tfvars"),
        ("env/prod.gcs.tfbackend", ["env/prod.tfvars", "env/prod-eu.tfvars"], "env/prod.tfvars"),
        ("envs/prod/backend.hcl", ["envs/prod/terraform.tfvars"], "envs/prod/terraform.tfvars"),
        ("backends/prod.conf", ["vars/prod.tfvars.json"], "vars/prod.tfvars.json"),
        ("env/prod.gcs.tfbackend", [], None),
        ("env/prod.gcs.tfbackend", ["env/production.tfvars"], None),
        ("env/prod.gcs.tfbackend", ["env/prod.tfvars", "prod.tfvars"], None),
        ("env/prod.gcs.tfbackend", ["env/prod.tfvars", "common.tfvars"], None),
    ],
)
def test_a_backend_file_goes_with_the_values_of_the_same_name(advised, selector, files, right):
    values = {name: {"size": 2} if "json" in name else "zone = 1" if "common" in name else "size = 2" for name in files}
    commands = advised({"main.tf": CODE + backend("local"), selector: 'path = "p.tfstate"'} | values, "p.tfstate")
    init = f"terraform init -reconfigure -backend-config={selector}"
    assert commands == ([init, f"terraform {with_values(right)}"] if right else [])


@pytest.mark.parametrize(
    ("files", "state", "expected"),
    [
        ({"prod.tfvars": "size = 2"}, WORKSPACE, f"env TF_WORKSPACE=prod terraform {with_values('prod.tfvars')}"),
        ({"staging.tfvars": "size = 2"}, WORKSPACE, None),
        ({}, WORKSPACE, None),
        (
            {"locals.tf": "locals {\n  a = terraform.workspace\n}\n"},
            WORKSPACE,
            f"env TF_WORKSPACE=prod terraform {APPLY}",
        ),
        ({"example.tfvars": "size = 2"}, "terraform.tfstate", f"terraform {APPLY}"),
        ({"prod.tfvars": "size = 2"}, "terraform.tfstate", None),
        ({"prod.tfvars": "size = 2"}, "other.tfstate", None),
    ],
)
def test_a_workspace_goes_with_the_values_of_the_same_name(advised, files, state, expected):
    assert advised({"main.tf": CODE} | files, state) == ([expected] if expected else [])
