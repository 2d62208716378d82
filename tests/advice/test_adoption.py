"""Each case gives a state's attributes, the API's body, and the HCL that would make the first match the second."""

from dataclasses import replace
from textwrap import dedent

import pytest

from driftd import Location, Status
from driftd.advice.block_hcl import LONGEST
from driftd.engine import advice
from tests.checks.test_attributes import GROUP, P, items, live_nic, nic, plant
from tests.estate import API, ZONE, Timeline, labelled, stuck_pool

DISK = f"{P}/{ZONE}/disks/data"
HEADER = {"headerName": "x-key", "headerValue": "hush"}
WRITTEN = {
    "a number, a flag and a text that has gone": (
        "backend_service",
        {"timeout_sec": 30, "enable_cdn": True, "description": "old", "port_name": "http"},
        {"timeoutSec": 45},
        """
        # Remove description.
        enable_cdn  = false
        timeout_sec = 45
        """,
    ),
    "all of a set": ("instance", {"tags": ["a", "b"]}, {"tags": {"items": ["c", "b"]}}, 'tags = ["b", "c"]'),
    "a firewall's traffic": (
        "firewall",
        {"allow": [{"protocol": "icmp"}], "deny": [{"protocol": "udp"}]},
        {"allowed": [{"IPProtocol": "icmp"}, {"IPProtocol": "tcp", "ports": ["1000-2000", "22"]}]},
        """
        # In place of every allow block:
        allow {
          protocol = "icmp"
        }
        allow {
          protocol = "tcp"
          ports    = ["22", "1000-2000"]
        }
        # Remove every deny block.
        """,
    ),
    "one block for another, with only defaults": (
        "health_check",
        {"http_health_check": [{"port": 80}], "tcp_health_check": []},
        {"tcpHealthCheck": {"port": 80}},
        """
        # Remove the http_health_check block.
        tcp_health_check {
          port = 80
        }
        """,
    ),
    "a new block with a required attribute that is false": (
        "url_map",
        {"default_url_redirect": []},
        {"defaultUrlRedirect": {"httpsRedirect": True}},
        """
        default_url_redirect {
          https_redirect = true
          strip_query    = false
        }
        """,
    ),
    "a block that has gone and reads as its defaults": (
        "url_map",
        {"default_url_redirect": [{"https_redirect": True}]},
        {},
        "# Remove the default_url_redirect block.",
    ),
    "a feature that is switched off": (
        "backend_service",
        {"iap": [{"enabled": True}]},
        {"iap": {"enabled": False}},
        "iap {\n  enabled = false\n}",
    ),
    "a number for the one that it excludes": (
        "instance_group_manager",
        {"update_policy": [{"max_surge_fixed": 3, "max_surge_percent": 0}]},
        {"updatePolicy": {"maxSurge": {"percent": 20}}},
        "update_policy {\n  # Remove max_surge_fixed.\n  max_surge_percent = 20\n}",
    ),
    "members removed, changed and added": (
        "backend_service",
        {"backend": [{"group": f"{GROUP}1"}, {"group": f"{GROUP}2", "max_rate": 5}]},
        {"backends": [{"group": f"{GROUP}2", "maxRate": 9}, {"group": f"{GROUP}3", "capacityScaler": 0}]},
        f"""
        # Remove the backend block with group {GROUP}1.
        # In the backend block with group {GROUP}2:
        backend {{
          max_rate = 9
        }}
        # Add:
        backend {{
          capacity_scaler = 0
          group           = "{API}{GROUP}3"
        }}
        """,
    ),
    "a member without a key": (
        "instance_group_manager",
        {"named_port": [{"name": "http", "port": 80}]},
        {"namedPorts": [{"name": "http", "port": 81}]},
        """
        # Remove the named_port block with name=http port=80.
        # Add:
        named_port {
          name = "http"
          port = 81
        }
        """,
    ),
    "blocks in order": (
        "instance",
        {"network_interface": [{"nic_type": ""}, {"nic_type": ""}, {"nic_type": ""}]},
        {"networkInterfaces": [{"name": "nic0"}, {"nicType": "GVNIC"}]},
        """
        # In network_interface block 2:
        network_interface {
          nic_type = "GVNIC"
        }
        # Remove network_interface block 3.
        """,
    ),
    "an external address, which may be ephemeral": (
        "instance",
        {"network_interface": [{"access_config": []}]},
        live_nic(natIP="203.0.113.9", networkTier="STANDARD"),
        'network_interface {\n  # Add:\n  access_config {\n    network_tier = "STANDARD"\n  }\n}',
    ),
    "scopes in full": (
        "instance",
        {"service_account": [{"email": "a@b", "scopes": ["storage-ro"]}]},
        {"serviceAccounts": [{"email": "a@b", "scopes": ["https://www.googleapis.com/auth/cloud-platform"]}]},
        'service_account {\n  scopes = ["https://www.googleapis.com/auth/cloud-platform"]\n}',
    ),
    "what stands beside a secret": (
        "instance",
        {"metadata": {"token": "hush1"}, "can_ip_forward": False},
        items(token="hush2") | {"canIpForward": True},
        "can_ip_forward = true\n# Not shown: metadata.token (sensitive).",
    ),
    "what stands beside a field that is too long": (
        "instance",
        {"tags": [], "can_ip_forward": False},
        {"tags": {"items": [f"tag-{number}" for number in range(LONGEST // 8)]}, "canIpForward": True},
        "can_ip_forward = true\n# Not shown: tags (too long).",
    ),
}
UNWRITTEN = {
    "a secret": ("instance", {"metadata": {}}, items(token="hush")),
    "a new block with a secret in it": (
        "url_map",
        {"header_action": []},
        {"headerAction": {"requestHeadersToAdd": [HEADER]}},
    ),
    "a link of which only the name is kept": ("backend_service", {"service_lb_policy": ""}, {"serviceLbPolicy": "a/b"}),
    "a text that was read as a link": ("disk", {"description": ""}, {"description": "projects/a?b"}),
    "a template's disk": ("instance_template", {"disk": [{"boot": True}]}, {"properties": {"disks": [{"type": "X"}]}}),
}


def only(report):
    [finding] = report.findings
    return finding


def to_keep(finding):
    return finding.advice_parts.keep.hcl


def mark_sensitive(estate, *names):
    steps = [{"type": "get_attr", "value": name} for name in names]
    estate.resources[0]["instances"][0]["sensitive_attributes"] = [steps]


def resized(estate):
    return plant(estate, "disk", {"size": 10}, {"sizeGb": "20"})


@pytest.mark.parametrize(("kind", "attributes", "body", "written"), WRITTEN.values(), ids=WRITTEN)
def test_the_snippet_matches_the_cloud(estate, kind, attributes, body, written):
    plant(estate, kind, attributes, body)

    assert to_keep(only(estate.scan())) == dedent(written).strip()


@pytest.mark.parametrize(("kind", "attributes", "body"), UNWRITTEN.values(), ids=UNWRITTEN)
def test_there_is_no_snippet_where_it_could_be_wrong_or_tell_a_secret(estate, kind, attributes, body):
    plant(estate, kind, attributes, body)

    finding = only(estate.scan())

    assert (finding.check, finding.snippet) == ("attribute-drift", None)
    assert "HCL" not in finding.advice


def test_a_reserved_address_is_pinned_and_one_that_may_be_ephemeral_is_not(estate):
    estate.live("regions/us-central1", "addresses", "kept", address="203.0.113.1")
    plant(estate, "instance", nic(nat_ip="203.0.113.1"), live_nic(natIP="203.0.113.9"))

    snippet = only(estate.scan()).snippet

    assert ('nat_ip = "203.0.113.1"' in snippet, "203.0.113.9" in snippet) == (True, False)


def test_labels_are_given_entry_by_entry(estate):
    vm = estate.vm("web", env="prod", owner="ann", team="a")
    estate.world[vm]["labels"] = {"env": "test", "team": "a", "1st": ""}

    assert {finding.check: finding.snippet for finding in estate.scan().findings} == {
        "label-drift": 'labels = {\n  # Keep the other entries.\n  env = "test"\n  # Remove owner.\n}',
        "label-unmanaged": 'labels = {\n  # Keep the other entries.\n  "1st" = ""\n}',
    }


def test_a_block_cannot_remove_a_default_label_of_the_provider(estate):
    vm = estate.vm("web")
    estate.attributes(vm).update(labelled(env="prod") | {"labels": {}})

    assert only(estate.scan()).snippet is None


def test_target_pools_are_given_in_full(estate):
    pool, _ = stuck_pool(estate)

    assert only(estate.scan()).snippet == f'target_pools = ["{API}{pool}"]'


def test_a_pools_own_vms_are_spelled_as_the_provider_does_and_a_migs_never(estate):
    pool = estate.pool("lb")
    estate.world[pool]["instances"].append(API + estate.vm("web"))
    assert only(estate.scan()).snippet == 'instances = ["us-central1-a/web"]'

    estate.group("app", estate.template("t"), pools=[pool], size=1)
    assert only(estate.scan()).snippet is None


def test_a_member_that_another_resource_adds_is_not_this_blocks_to_remove(estate):
    vm = plant(estate, "instance", {"attached_disk": []}, {})
    attributes = {"instance": vm, "disk": DISK, "project": "acme", "zone": "us-central1-a"}
    entry = {"mode": "managed", "type": "google_compute_attached_disk", "name": "data"}
    estate.resources.append(entry | {"instances": [{"attributes": attributes}]})

    finding = only(estate.scan())

    assert (finding.changes[0].field, finding.snippet) == ("attached_disk", None)


@pytest.mark.parametrize("marked", [("labels",), ("labels", "env")])
def test_a_label_that_state_marks_as_sensitive_is_not_given(estate, marked):
    estate.world[estate.vm("web", env="hush1")]["labels"] = {"env": "hush2"}
    mark_sensitive(estate, *marked)

    assert only(estate.scan()).snippet is None


def test_a_new_block_is_not_given_if_state_marks_part_of_such_blocks(estate):
    plant(estate, "backend_service", {"backend": []}, {"backends": [{"group": GROUP, "description": "hush"}]})
    mark_sensitive(estate, "backend", "description")

    assert only(estate.scan()).snippet is None


def test_what_is_ignored_is_left_out(estate):
    plant(estate, "disk", {"size": 10, "description": "a"}, {"sizeGb": "20", "description": "b"})

    assert only(estate.scan(ignore=[{"field": "description"}])).snippet == "size = 20"
    assert only(estate.scan(ignore=[{"check": "attribute-drift"}])).snippet is None


def test_drift_that_a_refresh_absorbed_keeps_its_snippet_and_says_so_once(estate):
    disk, timeline = resized(estate), Timeline(estate)
    timeline.scan()
    timeline.scan()
    estate.attributes(disk)["size"] = 20

    finding = only(timeline.scan(estate.save(serial=2)))

    assert (finding.status, finding.snippet, finding.advice.count("HCL")) == (Status.ABSORBED, "size = 20", 1)


def test_keeping_a_widening_is_put_as_a_choice(estate):
    rule = {"source_ranges": ["10.0.0.0/8"], "allow": [{"protocol": "tcp"}]}
    plant(estate, "firewall", rule, {"sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "tcp"}]})

    finding = only(estate.scan())

    assert (finding.check, finding.snippet) == ("firewall-widened", 'source_ranges = ["0.0.0.0/0"]')
    assert "Only if the wider access is meant to stay, merge" in finding.advice


@pytest.mark.parametrize(
    ("module", "key", "location", "said"),
    [
        (None, None, None, "The block is `google_compute_disk.thing`."),
        (None, None, Location("a.tf", 3), "The block is `google_compute_disk.thing` at a.tf:3."),
        (None, 0, None, "Its block may make other instances too. The block is `google_compute_disk.thing`."),
        (
            'module.db["x"]',
            None,
            Location("a.tf", 3),
            "Its block is in a module, so an edit there reaches every call. "
            "The block is `module.db.google_compute_disk.thing` (start at a.tf:3).",
        ),
    ],
)
def test_the_advice_says_where_it_goes(estate, monkeypatch, module, key, location, said):
    monkeypatch.setattr(advice, "located", lambda finding, _: replace(finding, location=location))
    resized(estate)
    estate.resources[0]["module"] = module
    estate.resources[0]["instances"][0]["index_key"] = key

    assert only(estate.scan()).advice.endswith(f"Merge the HCL below into the configuration. {said}")
