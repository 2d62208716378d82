"""The commands that advice gives for grants, against the real gcloud."""

import re
import runpy

import pytest

from driftd.advice.grant_commands import change_grant, command_for
from driftd.catalog.grants import Condition, Grant
from driftd.catalog.records import service_records
from driftd.catalog.registry import KINDS
from driftd.catalog.rest.loading import service
from driftd.model.refs import COMPUTE_HOST, Ref
from driftd.sim import Simulator
from tests.e2e.gcloud import Gcloud
from tests.services.worlds import project

CONDITION = Condition("it's late", "a=b; c", 'resource.name in ["a", "$(b)"]')
PLAIN = Grant("roles/viewer", "", "user:ann@example.com")
CONDITIONAL = PLAIN._replace(condition=CONDITION.digest)


def sample(name):
    kind = KINDS[name]
    if kind.host != COMPUTE_HOST:
        return kind.ref_at(re.sub(r"\{\w+\}", "shop", kind.record.path))
    scope = next(each.type for each in sorted(kind.scopes, key=lambda each: each.type == "regions"))
    return Ref.of("shop", scope if scope == "global" else f"{scope}/here", kind.collection, "it")


@pytest.fixture
def cloud(tmp_path):
    [key] = world = project("shop")
    binding = {"role": PLAIN.role, "members": [PLAIN.member], "condition": CONDITION._asdict()}
    with Simulator(world | {f"{key}/iamPolicy": {"version": 3, "bindings": [binding]}}) as sim:
        gcloud, root = Gcloud(sim, tmp_path), "cloudresourcemanager.googleapis.com"
        gcloud.environment["CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER"] = f"{sim.url}/{root}/"
        yield sim, gcloud


def test_gcloud_has_every_command_and_flag_and_takes_a_condition_wherever_it_can(cloud):
    tree = runpy.run_path(cloud[1].program.parents[1] / "data/cli/gcloud_completions.py")["STATIC_COMPLETION_CLI_TREE"]
    kinds = [*KINDS.values(), *(kind for name in service_records() for kind in service(name).kinds.values())]
    groups = {kind.name: command.group for kind in kinds if (command := command_for(kind))}
    assert {"disks", "projects.folders", "storage.buckets"} < groups.keys()
    for name, group in groups.items():
        for verb in ("add", "remove"):
            node = tree
            for word in (*group.split(), f"{verb}-iam-policy-binding"):
                node = node["commands"][word]
            flags = {word.partition("=")[0] for word in change_grant(verb, sample(name), PLAIN, None) if word[0] == "-"}

            assert {"--member", "--role"} <= flags <= {*node["flags"], "--project"}, name
            assert bool(change_grant(verb, sample(name), CONDITIONAL, CONDITION)) == ("--condition" in node["flags"])


def test_gcloud_reads_a_condition_as_it_was_written(cloud):
    """gcloud writes the policy back only if it finds the binding. The simulator then refuses the write."""
    sim, gcloud = cloud
    gcloud(*change_grant("remove", sample("projects.projects"), CONDITIONAL, CONDITION)[1:], expect=1)

    methods = [request.path.rpartition(":")[2] for request in sim.requests if "IamPolicy" in request.path]
    assert methods == ["getIamPolicy", "setIamPolicy"]
