from datetime import UTC, datetime, timedelta

import pytest

from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, found, reasons

ORPHAN = [("template-orphaned", "old")]


@pytest.fixture
def orphan(estate):
    estate.template("current")
    return estate.template("old", managed=False)


def by_id(estate, template):
    return f"{template.rpartition('/')[0]}/{estate.world[template]['id']}"


def test_an_orphan_is_said_to_be_in_none_of_the_states_that_were_read(estate, orphan):
    [finding] = estate.scan(estate.save(), estate.save("other.tfstate", lineage="b", resources=[])).findings
    assert (finding.resource, finding.address, finding.source) == (orphan, None, None)
    assert finding.message.startswith("This template is in no state that driftd read, and no MIG")


def test_a_regional_template_is_not_its_global_namesake(estate):
    estate.template("old")
    regional = estate.template("old", scope=REGION, managed=False)
    [finding] = estate.scan().findings
    assert (finding.resource, finding.commands[0][-1]) == (regional, "--region=us-central1")


@pytest.mark.parametrize(("minutes", "expected"), [(59, []), (61, ORPHAN)])
def test_a_young_template_may_belong_to_a_running_apply(estate, orphan, minutes, expected):
    born = datetime(2026, 1, 1, tzinfo=UTC)
    estate.world[orphan]["creationTimestamp"] = born.isoformat()
    assert found(estate.scan(now=born + timedelta(minutes=minutes))) == expected


@pytest.mark.parametrize("how", [{"mode": "data"}, {"instance": {"status": "tainted"}}])
def test_any_role_in_state_protects(estate, orphan, how):
    estate.declare("instance_template", orphan, **how)
    assert found(estate.scan()) == []


def test_a_reference_from_state_protects(estate, orphan):
    vm = estate.live(ZONE, "instances", "vm")
    estate.declare("instance_from_template", vm, source_instance_template=by_id(estate, orphan))
    assert found(estate.scan()) == []


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    ("collection", "body"),
    [
        ("instanceGroupManagers", lambda link: {"instanceTemplate": link}),
        ("instanceGroupManagers", lambda link: {"versions": [{"instanceTemplate": "x"}, {"instanceTemplate": link}]}),
        ("instances", lambda link: {"metadata": {"items": [{"key": "instance-template", "value": link}]}}),
        ("reservations", lambda link: {"specificReservation": {"sourceInstanceTemplate": link}}),
        ("futureReservations", lambda link: {"specificSkuProperties": {"sourceInstanceTemplate": link}}),
    ],
)
def test_every_live_reference_protects_and_so_does_not_seeing_them(estate, orphan, collection, body, numeric):
    estate.live(ZONE, collection, "user", **body(API + (by_id(estate, orphan) if numeric else orphan)))
    assert found(estate.scan()) == []
    estate.sim.faults.append(Fault("permission-denied", f"*/{collection}"))
    report = estate.scan()
    assert (found(report), reasons(report)) == ([], ["permission-denied"])


def test_a_mig_in_another_scanned_project_protects(estate, orphan):
    estate.project = "other"
    estate.vm("vm")
    estate.group("web", orphan, managed=False)
    assert found(estate.scan()) == []


def test_unseen_migs_elsewhere_withhold_a_lenders_orphans_and_any_delete_command(estate, orphan):
    estate.project = "other"
    estate.vm("vm")
    estate.sim.faults.append(Fault("permission-denied", "projects/other/*Managers"))
    [finding] = estate.scan().findings
    assert (finding.commands, "project other" in finding.advice) == ((), True)
    estate.group("web", "projects/acme/global/instanceTemplates/current")
    assert found(estate.scan()) == []


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({"labels": {"goog-gke-node": ""}}, []),
        ({"labels": {"dataflow_job_id": "1"}}, []),
        ({"labels": {"goog-dataproc-cluster-name": "c"}}, []),
        ({"metadata": {"items": [{"key": "kube-env", "value": "x"}]}}, []),
        ({"labels": {"goog-terraform-provisioned": "true", "goog-ops-agent-policy": "v2"}}, ORPHAN),
    ],
)
def test_only_a_services_own_templates_are_exempt(estate, orphan, properties, expected):
    estate.world[orphan]["properties"] = properties
    assert found(estate.scan()) == expected


@pytest.mark.parametrize(("projects", "expected"), [(["elsewhere"], ORPHAN), (["acme"], []), ([], [])])
def test_an_unread_source_withholds_orphans_in_its_projects_or_everywhere(estate, orphan, projects, expected):
    assert found(estate.scan(estate.save(), {"source": "missing.tfstate", "projects": projects})) == expected


def test_a_deposed_template_that_is_already_gone_is_nothing(estate):
    estate.template("new")
    estate.declare("instance_template", "projects/acme/global/instanceTemplates/old", instance={"deposed": "0a1b2c3d"})
    assert found(estate.scan()) == []


@pytest.mark.parametrize("image", ["app", "global/images/app", "acme/app", "family/base", "acme/base", "base"])
def test_a_missing_image_is_found_in_any_spelling_and_critical_under_a_mig(estate, image):
    path = estate.live("global", "images", "app", family="base")
    template = estate.template("t", image=image)
    assert found(estate.scan()) == []
    del estate.world[path]
    assert [(f.check, f.severity) for f in estate.scan().findings] == [("template-image-missing", "warning")]
    estate.group("web", by_id(estate, template), managed=False)
    assert [f.severity for f in estate.scan().findings] == ["critical"]


@pytest.mark.parametrize(("state", "expected"), [("DEPRECATED", []), ("OBSOLETE", [("template-image-missing", "t")])])
def test_an_obsolete_image_makes_no_vm_but_a_deprecated_one_does(estate, state, expected):
    estate.template("t", image=estate.live("global", "images", "app", deprecated={"state": state}))
    assert found(estate.scan()) == expected


def test_an_image_that_may_not_be_read_is_a_gap_in_its_own_project(estate):
    estate.template("t", image="projects/shared/global/images/app")
    estate.sim.faults.append(Fault("permission-denied", "projects/shared/*"))
    report = estate.scan()
    assert (found(report), [(gap.project, gap.collection) for gap in report.gaps]) == ([], [("shared", "images")])


def test_vms_on_a_template_that_is_none_of_the_versions_are_outdated(estate):
    old, new = estate.template("old"), estate.template("new")
    group = estate.group("web", old, size=2)
    del estate.attributes(group)["version"]
    estate.world[group]["versions"].append({"instanceTemplate": API + new})
    assert found(estate.scan()) == []
    estate.world[group]["versions"] = [{"instanceTemplate": API + by_id(estate, old)}]
    assert found(estate.scan()) == []
    estate.world[group]["versions"] = [{"instanceTemplate": API + new}]
    [finding] = estate.scan().findings
    assert (finding.check, finding.changes[0].expected, finding.changes[0].actual) == (
        "mig-outdated-instances",
        (new,),
        (old,),
    )
    estate.sim.abandoned.update(finding.related)
    assert found(estate.scan()) == []
