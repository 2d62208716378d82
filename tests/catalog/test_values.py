"""What counts as a difference in the types whose attributes are generated."""

import fnmatch
import subprocess
import sys

import pytest

from driftd import Change
from driftd.catalog.index import INDEX, facts_of
from driftd.catalog.registry import KINDS
from driftd.catalog.sets import tail, unmatched
from driftd.model.refs import is_same_link
from driftd.report import Format, render
from tests.estate import API

SERVICE = "projects/acme/global/backendServices/web"
CERTIFICATES = [f"projects/acme/global/sslCertificates/{name}" for name in ("one", "two")]


def changes(estate, type_name, declared, live):
    path = estate.of_type(f"google_compute_{type_name}")
    estate.attributes(path).update(declared)
    estate.world[path].update(live)
    report = estate.scan()
    assert report.gaps == ()
    assert "hush" not in "".join(render(report, form) for form in Format)
    return [change for finding in report.findings for change in finding.changes]


@pytest.mark.parametrize(
    ("text", "is_same"),
    [
        ("web", True),
        ("global/backendServices/web", True),
        ("projects/123456/global/backendServices/web", True),
        ("eb", False),
        ("projects/other/global/backendServices/web", False),
        ("projects/acme/global/backendBuckets/web", False),
    ],
)
def test_a_link_is_the_same_as_its_name_and_its_shorter_forms(text, is_same):
    assert is_same_link(text, SERVICE) == is_same_link(SERVICE, text) == is_same


def test_a_path_that_is_no_link_is_not_the_same_as_its_end():
    assert not is_same_link("/api/web", "web")


def test_a_link_is_compared_whatever_its_host_and_version(estate):
    declared = {"default_service": f"https://compute.googleapis.com/compute/beta/{SERVICE}"}
    assert changes(estate, "url_map", declared, {"defaultService": API + SERVICE}) == []


def test_a_change_deep_in_a_url_map_names_its_matcher_and_not_its_position(estate):
    declared = [{"name": name, "path_rule": [{"paths": ["/a"], "service": SERVICE}]} for name in ("one", "two")]
    live = [{"name": name, "pathRules": [{"paths": ["/a"], "service": API + SERVICE}]} for name in ("two", "one")]
    live[0]["pathRules"][0]["service"] += "-old"

    assert changes(estate, "url_map", {"path_matcher": declared}, {"pathMatchers": live}) == [
        Change("path_matcher.path_rule.service", (f"two: {SERVICE}",), (f"two: {SERVICE}-old",))
    ]


def test_the_order_of_certificates_matters_since_the_first_is_the_default(estate):
    declared = {"ssl_certificates": CERTIFICATES, "certificate_manager_certificates": []}
    live = {"sslCertificates": [API + each for each in reversed(CERTIFICATES)]}
    assert [change.field for change in changes(estate, "target_https_proxy", declared, live)] == ["ssl_certificates"]


def test_a_certificate_of_certificate_manager_is_compared_under_its_own_attribute(estate):
    path = "projects/acme/locations/global/certificates/web"
    declared = {"ssl_certificates": [], "certificate_manager_certificates": [path]}
    live = {"sslCertificates": [f"//certificatemanager.googleapis.com/{path}-2"]}
    assert changes(estate, "target_https_proxy", declared, live) == [
        Change("certificate_manager_certificates", (path,), (f"{path}-2",))
    ]


@pytest.mark.parametrize(
    ("type_name", "declared", "live", "field"),
    [
        ("ssl_certificate", {"certificate": "hush", "private_key": "hush"}, {"certificate": "hush 2"}, "certificate"),
        ("vpn_tunnel", {"shared_secret": "hush", "ike_version": 1}, {"sharedSecret": "hush 2"}, "ike_version"),
        (
            "reservation",
            {"specific_reservation": [{"source_instance_template": "a"}]},
            {"specificReservation": {"sourceInstanceTemplate": "b"}},
            "specific_reservation.source_instance_template",
        ),
        (
            "resource_policy",
            {"disk_consistency_group_policy": []},
            {"diskConsistencyGroupPolicy": {}},
            "disk_consistency_group_policy.enabled",
        ),
    ],
)
def test_a_field_that_the_probe_cannot_place_is_named_and_no_secret_is_shown(estate, type_name, declared, live, field):
    assert [change.field for change in changes(estate, type_name, declared, live)] == [field]


@pytest.mark.parametrize("live_headers", [[], [{"headerName": "x-key", "headerValue": "hush 2"}]])
def test_a_secret_inside_a_member_shows_neither_itself_nor_its_digest(estate, live_headers):
    headers = [{"header_name": "x-key", "header_value": "hush"}]
    declared = {"path_matcher": [{"name": "main", "header_action": [{"request_headers_to_add": headers}]}]}
    live = {"pathMatchers": [{"name": "main", "headerAction": {"requestHeadersToAdd": live_headers}}]}

    [change] = changes(estate, "url_map", declared, live)

    assert change.expected in ("(sensitive)", ("main: header_name=x-key header_value=(sensitive)",))


@pytest.mark.parametrize("type_name", ["backend_bucket", "backend_service"])
@pytest.mark.parametrize(
    ("name", "key"), [("default_ttl", "defaultTtl"), ("signed_url_cache_max_age_sec", "signedUrlCacheMaxAgeSec")]
)
def test_a_time_to_live_that_state_holds_as_zero_is_a_value(estate, type_name, name, key):
    declared, live = {"cdn_policy": [{name: 0}]}, {"cdnPolicy": {key: 3600}}
    assert changes(estate, type_name, declared, live) == [Change(f"cdn_policy.{name}", 0, 3600)]


def test_every_override_matches_an_attribute_of_a_kind_that_it_is_for():
    """Kinds share tables, so one match among them is enough."""
    paths = {}
    for kind in KINDS.values():
        for globs in kind.overrides:
            for glob in globs.split():
                paths.setdefault(glob, []).extend(facts_of(kind.name))

    assert [glob for glob, known in paths.items() if not fnmatch.filter(known, glob)] == ["shared_vpc_host"]


def test_every_generated_kind_is_declared():
    assert KINDS.keys() == {*INDEX, "futureReservations"}


def test_a_scan_builds_the_attributes_of_only_the_kinds_that_it_reads(estate):
    estate.vm("web")
    program = (
        "import sys, driftd; from driftd.catalog.registry import KINDS;"
        "driftd.scan(driftd.Config(states=[sys.argv[1]], compute={'endpoint': sys.argv[2]}));"
        "print(*sorted(name for name, kind in KINDS.items() if 'attributes' in vars(kind)))"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, estate.save(), estate.sim.url], capture_output=True, check=True
    )
    assert result.stdout.split() == [b"instanceTemplates", b"instances"]


def test_large_sets_that_differ_wholly_are_not_compared_pair_by_pair():
    tries = []
    expected, actual = ([f"projects/acme/global/things/{side}-{number}" for number in range(1000)] for side in "ab")

    odd = unmatched([*expected, "web"], [*actual, SERVICE], lambda *pair: not tries.append(pair), (tail, tail))

    assert (odd, tries) == ((tuple(expected), tuple(actual)), [("web", SERVICE)])


def test_a_range_that_came_with_a_switch_is_named_beside_it(estate):
    declared = {"enable_ula_internal_ipv6": False, "internal_ipv6_range": ""}
    live = {"enableUlaInternalIpv6": True, "internalIpv6Range": "fd20:1:2:0:0:0:0:0/48"}
    assert [change.actual for change in changes(estate, "network", declared, live)] == [True, "fd20:1:2::/48"]
