import pytest

from driftd import Change
from driftd.report import Format, render
from tests.estate import ZONE, found


def drifted(estate, live, **attributes):
    vm = estate.live(ZONE, "instances", "vm", labels=live)
    estate.declare("instance", vm, **attributes)
    return {finding.check: finding.changes for finding in estate.scan().findings}


def test_from_provider_5_an_added_label_is_only_unmanaged(estate):
    state = {"labels": {"a": "1"}, "terraform_labels": {"a": "1", "default": "d"}, "effective_labels": {}}
    assert drifted(estate, {"a": "2", "extra": "x"}, **state) == {
        "label-drift": (Change("labels.a", "1", "2"), Change("labels.default", "d", None)),
        "label-unmanaged": (Change("labels.extra", None, "x"),),
    }


@pytest.mark.parametrize("labels", [{}, None])
def test_before_provider_5_an_added_label_is_drift(estate, labels):
    assert drifted(estate, {"extra": ""}, labels=labels) == {"label-drift": (Change("labels.extra", None, ""),)}


def test_an_empty_value_matches_an_absent_label_and_nothing_else(estate):
    assert drifted(estate, {"b": "x"}, labels={"a": "", "b": ""}) == {"label-drift": (Change("labels.b", "", "x"),)}


@pytest.mark.parametrize("version", [{}, {"effective_labels": {}}])
@pytest.mark.parametrize("key", ["goog-gke-node", "goog-terraform-provisioned", "managed-by-cnrm", "batch-job-id"])
def test_labels_that_services_add_are_never_findings(estate, key, version):
    assert drifted(estate, {key: "x"}, labels={}, **version) == {}


def test_a_service_label_that_an_old_refresh_copied_into_state_may_go(estate):
    assert drifted(estate, {}, labels={"goog-ops-agent-policy": "v1"}) == {}


def test_a_service_label_that_the_configuration_sets_is_managed(estate):
    assert "label-drift" in drifted(estate, {}, labels={"resource-name": "x"}, effective_labels={})


def test_labels_that_a_vm_took_from_its_template_are_expected(estate):
    vm = estate.live(ZONE, "instances", "vm", labels={"inherited": "1", "later": "2"})
    estate.declare("instance_from_template", vm, labels={}, terraform_labels={}, effective_labels={"inherited": "1"})
    assert [finding.changes for finding in estate.scan().findings] == [(Change("labels.later", None, "2"),)]


def test_the_command_sets_and_removes_exactly_what_differs(estate):
    drifted(estate, {"a": "2", "same": "s", "extra": "x"}, labels={"a": "1", "b": "1", "same": "s"})
    assert estate.scan().findings[0].commands[0][-2:] == ("--update-labels=a=1,b=1", "--remove-labels=extra")


def test_a_value_that_would_change_gclouds_flag_gets_terraform_instead(estate):
    drifted(estate, {}, labels={"a": "1,b=2"})
    assert estate.scan().findings[0].commands == (("terraform", "apply", "-target=google_compute_instance.vm"),)


KEY = {"type": "index", "value": {"value": "token", "type": "string"}}


@pytest.mark.parametrize("path", [["labels"], ["labels", KEY], ["terraform_labels", KEY]])
def test_values_that_state_marks_as_sensitive_are_masked_everywhere(estate, path):
    vm = estate.vm("vm", token="hush-old")
    estate.world[vm]["labels"] = {"token": "hush-new"}
    steps = [{"type": "get_attr", "value": path[0]}, *path[1:]]
    estate.resources[0]["instances"][0]["sensitive_attributes"] = [steps]
    report = estate.scan()
    assert found(report) == [("label-drift", "vm")]
    assert report.findings[0].changes == (Change("labels.token", "(sensitive)", "(sensitive)"),)
    assert "hush" not in repr(report) + "".join(render(report, form) for form in Format)
