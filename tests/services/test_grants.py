"""Who gives each grant: what is widened, what is in no state, what is Google's own, and how to put it back."""

import json

import pytest

from driftd.model.refs import LINK_ROOT
from driftd.sim import Fault, Simulator
from tests.estate import scan
from tests.services.worlds import NUMBER, project, state_of

PROJECT = "//cloudresourcemanager.googleapis.com/projects/shop"
BUCKET = "//storage.googleapis.com/b/logs"
IMAGE = "projects/shop/global/images/base"
ANN, BOB, EVE = (f"user:{name}@example.com" for name in ("ann", "bob", "eve"))
AGENT = f"serviceAccount:service-{NUMBER}@gcp-sa-pubsub.iam.gserviceaccount.com"
VIEWER, OWNER, READER = "roles/viewer", "roles/owner", "roles/storage.objectViewer"
CONDITION = {"title": "it's late", "expression": 'resource.name in ["a", "$(b)"]'}
THE_BUCKET = ("google_storage_bucket.logs", {"id": "logs", "name": "logs", "project": "shop"})
EVERY = {"checks": {"enable": ["resource-unmanaged"]}, "services": ["iam", "storage"]}


def member(who, role=VIEWER, **more):
    return "google_project_iam_member.one", {"project": "shop", "role": role, "member": who, **more}


def binding(*who):
    return "google_project_iam_binding.all", {"project": "shop", "role": VIEWER, "members": who}


def policy(*grants, **more):
    data = json.dumps({"bindings": bindings(*grants), **more})
    return "google_project_iam_policy.all", {"project": "shop", "policy_data": data}


def bindings(*grants):
    return [{"role": role, "members": [who], **({"condition": when[0]} if when else {})} for role, who, *when in grants]


class Cloud:
    def __init__(self, sim, folder):
        self.sim, self.folder, self.ledger = sim, folder, folder / "ledger.db"

    def grant(self, on, *grants, **more):
        self.sim.edit(f"{on}/iamPolicy", {"bindings": bindings(*grants), **more})

    def state(self, name, *objects):
        (path := self.folder / f"{name}.tfstate").write_text(state_of(objects).replace('"services"', f'"{name}"', 1))
        return path

    def scan(self, *objects, others=(), **settings):
        return scan(self.sim.url, [self.state("terraform", *objects), *others], **settings)


@pytest.fixture
def cloud(tmp_path):
    world = {BUCKET: {"name": "logs", "projectNumber": NUMBER}, IMAGE: {"name": "base", "selfLink": LINK_ROOT + IMAGE}}
    world[f"{IMAGE}/iamPolicy"] = {"bindings": bindings((VIEWER, ANN), (VIEWER, EVE), (OWNER, "allUsers"))}
    with Simulator(project("shop") | world) as sim:
        yield Cloud(sim, tmp_path)


def found(report):
    return [(finding.check, finding.resource.name) for finding in report.findings]


def commands(report):
    return [" ".join(command) for finding in report.findings for command in finding.advice_parts.undo.commands]


def test_a_public_bucket_is_critical_though_state_holds_no_grant_on_it(cloud):
    cloud.grant(BUCKET, (READER, "allUsers"), (READER, EVE))
    cloud.state("terraform", THE_BUCKET)
    (cloud.folder / "main.tf").write_text('\nresource "google_storage_bucket" "logs" {\n name = "logs"\n}\n')
    report = scan(cloud.sim.url, [], repos=[{"path": cloud.folder}])
    [finding] = report.findings

    assert (finding.check, finding.resource) == ("grant-unmanaged", f"{BUCKET}/iamPolicy/{READER}/allUsers")
    assert (finding.severity, finding.project, finding.location.line) == ("critical", "shop", 2)
    assert finding.fingerprint
    assert commands(report) == [
        f"gcloud storage buckets remove-iam-policy-binding gs://logs --member=allUsers --role={READER} --condition=None"
    ]


def test_a_public_grant_passes_only_if_a_state_gives_it_with_the_same_condition(cloud):
    given = {"id": "b/logs/roles/x", "bucket": "b/logs", "role": READER, "member": "allUsers", "condition": [CONDITION]}
    others = [cloud.state("other", ("google_storage_bucket_iam_member.web", given))]
    cloud.grant(BUCKET, (READER, "allUsers", CONDITION))
    assert found(cloud.scan(THE_BUCKET, others=others)) == []

    cloud.grant(BUCKET, (READER, "allUsers", CONDITION), (READER, "allUsers"))
    assert found(cloud.scan(THE_BUCKET, others=others)) == [("grant-unmanaged", f"{READER}/allUsers")]


@pytest.mark.parametrize(
    ("giver", "attributes"),
    [
        ("google_storage_bucket_access_control", {"bucket": "logs", "role": "READER", "entity": "allUsers"}),
        ("google_storage_bucket_acl", {"bucket": "logs", "role_entity": ["READER:allUsers"]}),
        ("google_storage_bucket_acl", {"bucket": "logs", "predefined_acl": "publicRead"}),
    ],
)
def test_an_acl_in_state_gives_its_legacy_role(cloud, giver, attributes):
    cloud.grant(BUCKET, ("roles/storage.legacyBucketReader", "allUsers"), (READER, "allUsers"))

    assert found(cloud.scan(THE_BUCKET, (f"{giver}.web", attributes))) == [("grant-unmanaged", f"{READER}/allUsers")]


def test_a_grant_of_cloud_runs_first_api_counts_on_a_service_of_the_second(cloud):
    path = "projects/shop/locations/us-east1/services/web"
    given = {"project": "shop", "location": "us-east1", "service": f"v1/{path}", "role": VIEWER, "member": "allUsers"}
    cloud.sim.edit(f"//run.googleapis.com/{path}", {"name": path})
    cloud.grant(f"//run.googleapis.com/{path}", (VIEWER, "allUsers"))
    service = ("google_cloud_run_v2_service.web", {"id": path})

    assert found(cloud.scan(service)) == [("grant-unmanaged", f"{VIEWER}/allUsers")]
    assert found(cloud.scan(service, ("google_cloud_run_service_iam_member.web", given))) == []


def test_a_public_grant_stays_open_while_it_cannot_be_seen_and_ends_when_it_is_gone(cloud):
    def statuses(**settings):
        return [finding.status for finding in cloud.scan(THE_BUCKET, ledger=cloud.ledger, **settings).findings]

    cloud.grant(BUCKET, (READER, "allUsers"))
    (broken := cloud.folder / "broken.tfstate").write_text("{")
    assert statuses() == statuses(others=[broken]) == ["open"]
    cloud.sim.faults.append(Fault("permission-denied", f"{BUCKET}/iam*"))
    assert statuses() == ["open"]
    cloud.sim.faults.clear()
    cloud.grant(BUCKET)
    assert statuses() == []


def test_a_public_grant_ends_with_its_bucket(cloud):
    cloud.grant(BUCKET, (READER, "allUsers"))
    cloud.scan(THE_BUCKET, ledger=cloud.ledger)
    cloud.sim.delete(BUCKET)

    assert found(cloud.scan(THE_BUCKET, ledger=cloud.ledger)) == [("resource-missing", "logs")]


def test_a_state_that_cannot_be_read_may_give_any_grant(cloud):
    cloud.grant(PROJECT, (VIEWER, ANN), (VIEWER, EVE), (OWNER, "allUsers"))
    (broken := cloud.folder / "broken.tfstate").write_text("{")
    report = cloud.scan(binding(ANN), others=[broken])

    assert (found(report), report.complete) == ([], False)
    assert [check for check, _ in found(cloud.scan(binding(ANN)))] == ["access-widened", "grant-unmanaged"]


def test_a_baseline_accepts_one_public_grant_and_not_the_next(cloud, driftd):
    cloud.grant(BUCKET, (READER, "allUsers"))
    flags = ("--state", cloud.state("terraform", THE_BUCKET), "--endpoint", cloud.sim.url)
    driftd("scan", *flags, "--write-baseline", baseline := cloud.folder / "baseline.json")
    cloud.grant(BUCKET, (READER, "allUsers"), (OWNER, "allUsers"))
    report = cloud.scan(THE_BUCKET, baseline=baseline)

    assert [finding.status for finding in report.findings] == ["open", "ignored"]


def test_a_new_owner_is_named_by_default_and_is_a_finding_once_asked_for(cloud):
    cloud.grant(PROJECT, (VIEWER, ANN), (OWNER, EVE))
    usual, asked = cloud.scan(member(ANN)), cloud.scan(member(ANN), **EVERY)

    assert [f"roles/owner to {EVE} on project shop" in note for note in usual.notes] == [True]
    assert (found(asked), asked.notes) == ([("resource-unmanaged", f"{OWNER}/{EVE}")], ())


def test_only_the_right_number_domain_and_role_make_a_grant_googles(cloud):
    role = "roles/pubsub.serviceAgent"
    googles = [(role, AGENT), ("roles/editor", f"serviceAccount:{NUMBER}@cloudservices.gserviceaccount.com")]
    others = [(role, AGENT.replace(NUMBER, "7")), (role, AGENT.replace("gcp-sa-pubsub", "evil")), (OWNER, AGENT)]
    others.append((role, AGENT.replace("gcp-sa-pubsub", "gcp-sa-pubsub-evil")))
    on_bucket = [("roles/storage.legacyBucketOwner", "projectOwner:evil"), (READER, "projectViewer:shop")]
    cloud.grant(PROJECT, (VIEWER, ANN), (VIEWER, f"deleted:{BOB}?uid=1"), *googles, *others)
    cloud.grant(BUCKET, ("roles/storage.legacyBucketOwner", "projectOwner:shop"), *on_bucket)

    assert set(found(cloud.scan(member(ANN), THE_BUCKET, **EVERY))) == {
        ("resource-unmanaged", "/".join(grant)) for grant in (*others, *on_bucket)
    }
    [widened] = cloud.scan(policy((VIEWER, ANN), (VIEWER, f"deleted:{BOB}?uid=1"))).findings
    assert set(widened.changes[0].actual) == set(map("/".join, others))


def test_a_binding_is_not_widened_by_another_states_member_and_reports_a_public_one_once(cloud):
    others = [cloud.state("other", member(BOB.upper().replace("USER", "user")))]
    cloud.grant(PROJECT, (VIEWER, ANN), (VIEWER, BOB))
    assert found(cloud.scan(binding(ANN), others=others)) == []

    cloud.grant(PROJECT, (VIEWER, BOB), (VIEWER, "allUsers"))
    report = cloud.scan(binding(ANN), others=others, **EVERY)
    assert found(report) == [("access-widened", VIEWER)]
    assert commands(report) == [
        f"gcloud projects add-iam-policy-binding shop --member={ANN} --role={VIEWER} --condition=None",
        f"gcloud projects remove-iam-policy-binding shop --member=allUsers --role={VIEWER} --condition=None",
    ]


def test_a_policy_that_a_refresh_widened_stays_critical(cloud):
    cloud.grant(PROJECT, (VIEWER, ANN), (OWNER, EVE, CONDITION))
    [opened] = cloud.scan(policy((VIEWER, ANN)), ledger=cloud.ledger).findings
    [absorbed] = cloud.scan(policy((VIEWER, ANN), (OWNER, EVE, CONDITION)), ledger=cloud.ledger).findings

    assert (absorbed.id, absorbed.status, absorbed.severity) == (opened.id, "absorbed", "critical")
    assert opened.commands[0][-1] == f"--condition=^;^title=it's late;expression={CONDITION['expression']}"


def test_a_deleted_principal_is_lost_and_widens_nothing(cloud):
    cloud.grant(PROJECT, (VIEWER, f"deleted:{ANN}?uid=1"))
    report = cloud.scan(member(ANN))

    assert found(cloud.scan(binding(ANN))) == [("attribute-drift", VIEWER)]
    assert found(report) == [("resource-missing", f"{VIEWER}/{ANN}")]
    assert "was deleted" in report.findings[0].advice


def test_a_lost_member_is_given_back_with_its_condition(cloud):
    cloud.grant(PROJECT, (VIEWER, ANN))

    assert commands(cloud.scan(member(ANN, condition=[{"title": "t", "description": "", "expression": "a == 1"}]))) == [
        f"gcloud projects add-iam-policy-binding shop --member={ANN} --role={VIEWER} "
        "--condition=title=t,expression=a == 1"
    ]


def test_a_member_is_removed_in_the_case_that_the_policy_has(cloud):
    cloud.grant(PROJECT, (VIEWER, ANN), (VIEWER, "user:Eve@example.com"))

    assert "--member=user:Eve@example.com" in commands(cloud.scan(binding(ANN)))[0]


def test_a_policy_has_its_audit_configs_compared(cloud):
    def audited(*exempt):
        return [{"service": "allServices", "auditLogConfigs": [{"logType": "DATA_READ", "exemptedMembers": [*exempt]}]}]

    cloud.grant(PROJECT, (VIEWER, ANN), auditConfigs=audited(BOB, EVE))
    [finding] = cloud.scan(policy((VIEWER, ANN), auditConfigs=audited(BOB))).findings

    assert finding.check == "attribute-drift"
    assert finding.changes[0].actual == (f"auditConfigs/allServices/DATA_READ/exempt/{EVE}",)


def test_a_sensitive_member_is_not_shown_when_it_gains_another_role(cloud):
    cloud.grant(PROJECT, (VIEWER, ANN), (OWNER, ANN))
    state = json.loads((path := cloud.state("terraform", member(ANN))).read_text())
    state["resources"][0]["instances"][0]["sensitive_attributes"] = [[{"type": "get_attr", "value": "member"}]]
    path.write_text(json.dumps(state))
    report = scan(cloud.sim.url, [path], **EVERY)

    assert len(report.findings) == 1
    assert "ann@" not in repr((report.findings, scan(cloud.sim.url, [path]).notes))


def test_computes_grants_are_judged_alike_from_the_one_read_that_state_needs(cloud):
    image = ("google_compute_image.base", {"id": IMAGE, "project": "shop", "name": "base"})
    attributes = {"id": f"{IMAGE}/{VIEWER}", "project": "shop", "image": IMAGE, "role": VIEWER, "members": [ANN]}
    assert found(cloud.scan(image)) == []
    report = cloud.scan(image, ("google_compute_image_iam_binding.view", attributes))

    assert found(report) == [("access-widened", VIEWER), ("grant-unmanaged", f"{OWNER}/allUsers")]
    assert commands(report)[0].startswith("gcloud compute images remove-iam-policy-binding base --project=shop")
    assert sum("getIamPolicy" in request.path for request in cloud.sim.requests) == 1
