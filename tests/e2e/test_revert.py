"""`driftd fix` puts back twelve edits that real gcloud made to what real Terraform applied, and `undo` redoes them."""

import shlex
from pathlib import Path

from tests.e2e.gcloud import Gcloud

CONFIGURATION = Path(__file__).parent / "revert" / "main.tf"
ZONE, REGION = "--zone=us-central1-a", "--region=us-central1"
# The commands that edit each Terraform resource.
EDITS = {
    "firewall.ssh": ["firewall-rules update ssh --source-ranges=0.0.0.0/0 --source-tags= --rules=tcp:22,tcp:5432"],
    "security_policy.edge": ["security-policies rules delete 100 --security-policy=edge"],
    "backend_service.web": ["backend-services update web --global --security-policy="],
    "url_map.site": ["url-maps set-default-service site --global --default-service=api"],
    'router_nat.this["nodes"]': [f"routers nats delete nodes --router=main {REGION}"],
    "subnetwork.main": [f"networks subnets update main {REGION} --no-enable-flow-logs"],
    "backend_service.api": ["backend-services update api --global --timeout=300"],
    "health_check.web": ["health-checks update http web --global --request-path=/ --check-interval=30s"],
    "autoscaler.web": [f"instance-groups managed update-autoscaling web {ZONE} --max-num-replicas=20"],
    "instance.db": [
        f"instances update db {ZONE} --no-deletion-protection",
        f"instances add-tags db {ZONE} --tags=http-server",
        f"instances add-metadata db {ZONE} --metadata='startup-script=debug-db --password=edited-secret'",
    ],
}
SECRETS = ("declared-secret", "edited-secret")


def contents(value, key=""):
    """Return a copy of the cloud without what has no meaning: fingerprints, and the order of a router's NATs."""
    if isinstance(value, dict):
        return {name: contents(item, name) for name, item in value.items() if name != "fingerprint"}
    if isinstance(value, list):
        items = [contents(item) for item in value]
        return sorted(items, key=lambda nat: nat["name"]) if key == "nats" else items
    return value


def test_twelve_edits_by_gcloud_are_put_back_and_then_undone(sim, terraform, driftd, tmp_path):
    def run(*arguments, code=0):
        result = driftd(*arguments, "--endpoint", sim.url, "--format=json")
        assert result.code == code, result.out + result.err
        assert not any(secret in result.out + result.err for secret in SECRETS)
        return result.report

    # Saves CPU: each run is short, and most of it is the provider building its schema.
    terraform.environment["GOGC"] = "800"
    terraform.write(CONFIGURATION.read_text())
    terraform.init("7.33.0")
    terraform.apply()
    applied, state = contents(sim.world), terraform.state.read_text()

    gcloud = Gcloud(sim, tmp_path)
    for command in (command for commands in EDITS.values() for command in commands):
        before = contents(sim.world)
        gcloud("compute", *shlex.split(command), "--project=acme")
        assert contents(sim.world) != before, command
    edited = contents(sim.world)
    findings = run("scan", terraform.state, code=1)["findings"]
    assert {finding["address"].removeprefix("google_compute_") for finding in findings} == EDITS.keys()

    named = [f"--finding={finding['id']}" for finding in findings]
    actions = run("fix", terraform.state, *named, "--apply", "--yes")["actions"]

    assert {(action["action"], action["result"]) for action in actions} == {("revert", "done")}
    assert contents(sim.world) == applied
    assert run("scan", terraform.state)["findings"] == []
    assert (terraform.pending_changes(), terraform.state.read_text()) == ({}, state)

    for action in actions:
        run("undo", action["id"], "--yes")
    assert contents(sim.world) == edited
