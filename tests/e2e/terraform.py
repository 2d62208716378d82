"""Run real Terraform or OpenTofu, with the real Google provider, against the simulator and nothing else."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
CASES = REPOSITORY / "tests" / "cases"
ESTATE = REPOSITORY / "tests" / "e2e" / "estate"
TOOLS = REPOSITORY / (os.environ.get("DRIFTD_TOOLS") or ".tools")

TERRAFORM = "terraform-1.15.5/bin/terraform"
TERRAFORM_0_12 = "terraform-0.12.31/bin/terraform"
OPENTOFU = "opentofu-1.11.5/bin/tofu"

PROVIDERS = ("4.84.0", "7.33.0")
# Only google-beta has these, and conda-forge has no google-beta.
BETA_ONLY = {"google_compute_instance_from_machine_image"}

# The provider's name for each endpoint beside Compute's. It has several for some APIs, one for each of its clients.
ENDPOINTS = {
    name: f"{api}.googleapis.com/{version}".rstrip("/")
    for api, version, names in (
        ("artifactregistry", "v1", "ARTIFACT_REGISTRY"),
        ("bigquery", "bigquery/v2", "BIG_QUERY"),
        ("certificatemanager", "v1", "CERTIFICATE_MANAGER"),
        ("cloudbilling", "v1", "CLOUD_BILLING CORE_BILLING"),
        ("cloudkms", "v1", "KMS"),
        ("cloudresourcemanager", "v1", "RESOURCE_MANAGER CLOUD_RESOURCE_MANAGER"),
        ("cloudresourcemanager", "v3", "RESOURCE_MANAGER_V3 RESOURCE_MANAGER3"),
        ("container", "v1", "CONTAINER"),
        ("dns", "dns/v1", "DNS"),
        ("iam", "v1", "IAM IAM_BETA"),
        ("logging", "v2", "LOGGING"),
        ("monitoring", "", "MONITORING"),
        ("pubsub", "v1", "PUBSUB"),
        ("redis", "v1", "REDIS"),
        ("run", "v2", "CLOUD_RUN_V2"),
        ("secretmanager", "v1", "SECRET_MANAGER"),
        ("servicenetworking", "v1", "SERVICE_NETWORKING"),
        ("serviceusage", "v1", "SERVICE_USAGE"),
        ("sqladmin", "sql/v1beta4", "SQL"),
        ("storage", "storage/v1", "STORAGE"),
    )
    for name in names.split()
}

# Only to end a hung run: the slowest command takes under a tenth of this.
TIMEOUT_SECONDS = 300


def tool(name):
    """A path under the folder that scripts/install-tools fills."""
    path = TOOLS / name
    if not path.exists():
        give_up = pytest.fail if os.environ.get("DRIFTD_REQUIRE_TOOLS") == "1" else pytest.skip
        give_up(f"{path} is missing: run scripts/install-tools")
    return path


def loopback_environment(sim, home):
    """Built from nothing, so that no credential is inherited and every other host is reached through the simulator."""
    return {
        "PATH": os.defpath,
        "HOME": str(home),
        "HTTP_PROXY": sim.url,
        "HTTPS_PROXY": sim.url,
        "NO_PROXY": "127.0.0.1",
        "GCE_METADATA_HOST": sim.url.removeprefix("http://"),
        "NO_GCE_CHECK": "true",
    }


class Terraform:
    """One working directory. Every command must succeed, except through `failing_apply`."""

    def __init__(self, sim, root, *, program=TERRAFORM):
        self.program = tool(program)
        self._root, self.folder = root, root / "work"
        self.state = self.folder / "terraform.tfstate"
        home = root / "home"
        self.folder.mkdir()
        home.mkdir()
        (home / "terraformrc").touch()
        self.environment = loopback_environment(sim, home) | {
            "TF_CLI_CONFIG_FILE": str(home / "terraformrc"),
            "TF_CLI_ARGS": "-no-color",
            "TF_INPUT": "0",
            "CHECKPOINT_DISABLE": "1",
            "GOOGLE_OAUTH_ACCESS_TOKEN": "simulated",
            "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": f"{sim.url}/compute/v1/",
            "GOOGLE_COMPUTE_BETA_CUSTOM_ENDPOINT": f"{sim.url}/compute/beta/",
            **{f"GOOGLE_{name}_CUSTOM_ENDPOINT": f"{sim.url}/{root}/" for name, root in ENDPOINTS.items()},
        }

    def copy_case(self, name):
        """Take a recorded case's configuration, without its state."""
        shutil.copytree(
            CASES / name, self.folder, ignore=shutil.ignore_patterns("*.json", "*.md", "*.tfstate"), dirs_exist_ok=True
        )

    def write(self, configuration):
        (self.folder / "main.tf").write_text(configuration)

    def edit(self, old, new, file="main.tf"):
        text = (self.folder / file).read_text()
        assert old in text, f"{file} does not contain {old!r}"
        (self.folder / file).write_text(text.replace(old, new))

    def init(self, provider, *flags):
        """Start using this version of the provider, whichever one the configuration pinned."""
        text = (self.folder / "main.tf").read_text()
        text = re.sub(r'\bversion = "[\d.]+"', f'version = "{provider}"', text)
        self.write(text)
        (self.folder / ".terraform.lock.hcl").unlink(missing_ok=True)
        self.run("init", f"-plugin-dir={self._plugins(provider)}", *flags)

    def _plugins(self, provider):
        prefix = tool(f"terraform-provider-google-{provider}")
        if not (prefix / "plugins").exists():
            return prefix / "bin"
        # The package is laid out for Terraform's registry, and OpenTofu looks under the name of its own.
        plugins = self._root / f"plugins-{provider}"
        if not plugins.exists():
            for registry in ("registry.terraform.io", "registry.opentofu.org"):
                package = next(prefix.glob("plugins/*/hashicorp/google/*/*"))
                link = plugins / registry / "hashicorp" / "google" / provider / package.name
                link.parent.mkdir(parents=True)
                link.symlink_to(package)
        return plugins

    def apply(self):
        # The provider sleeps for seconds after creating some resources, so let them all sleep at once.
        self.run("apply", "-auto-approve", "-parallelism=50")

    def failing_apply(self):
        """What Terraform said, on one line."""
        return " ".join(self.run("apply", "-auto-approve", "-parallelism=50", expect=1).stderr.split())

    def destroy(self):
        self.run("destroy", "-auto-approve", "-parallelism=50")

    def refresh(self):
        self.run("refresh")

    def state_rm(self, address):
        self.run("state", "rm", address)

    def show_json(self):
        """The path of the state as `show -json` gives it."""
        return self.show("state.json")

    def plan_json(self):
        """The path of a fresh plan as `show -json` gives it."""
        self.run("plan", "-out=plan.bin")
        return self.show("plan.json", "plan.bin")

    def pending_changes(self):
        """What a plan would do, by address."""
        changes = json.loads(self.plan_json().read_text()).get("resource_changes", [])
        return {
            each["address"]: each["change"]["actions"] for each in changes if each["change"]["actions"] != ["no-op"]
        }

    def show(self, name, *args):
        path = self.folder / name
        path.write_text(self.run("show", "-json", *args).stdout)
        return path

    def run(self, *args, expect=0):
        result = _run([self.program, *args], self.folder, self.environment)
        assert result.returncode == expect, f"{self.program.name} {' '.join(args)}\n{result.stdout}\n{result.stderr}"
        return result


@dataclass(frozen=True)
class Scan:
    exit_code: int
    report: dict

    @property
    def outcome(self):
        """The exit code, and every finding as its check and resource."""
        return self.exit_code, sorted((each["check"], each["resource"]) for each in self.report["findings"])

    def finding(self, check, resource):
        return next(each for each in self.report["findings"] if (each["check"], each["resource"]) == (check, resource))


def scan(sim, flag, path):
    """Run `driftd scan` as an operator would, and check what holds for every scan here: no gap and no write."""
    already = len(sim.requests)
    command = [sys.executable, "-m", "driftd", "scan", flag, path, "--endpoint", sim.url, "--format", "json"]
    result = _run(command, REPOSITORY, loopback_environment(sim, path.parent))
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert report["gaps"] == []
    assert [request for request in sim.requests[already:] if request.is_write] == []
    return Scan(result.returncode, report)


def _run(command, folder, environment):
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
