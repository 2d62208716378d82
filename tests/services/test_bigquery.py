"""What BigQuery's module adds to its generated records."""

import json
from datetime import UTC, datetime

import pytest

from driftd.report.links import links
from driftd.sim import Simulator
from tests.estate import scan
from tests.services.cases import DRIFT, WIDENED, Case, found, scan_cases, scan_objects
from tests.services.worlds import state_of, with_parents

DATASETS = "//bigquery.googleapis.com/projects/shop/datasets"
VIEWER, ADA = "roles/bigquery.dataViewer", "ada@example.com"
OWNERS, READERS = (
    {"role": "OWNER", "specialGroup": "projectOwners"},
    {"role": "READER", "specialGroup": "projectReaders"},
)
RECORDED = [{"role": "OWNER", "special_group": "projectOwners"}, {"role": "READER", "special_group": "projectReaders"}]
READS = {"role": "READER", "userByEmail": ADA}
VIEW = {"view": {"projectId": "shop", "datasetId": "reports", "tableId": "daily"}}
MEMBER = {"iam_member": {"role": VIEWER, "member": f"user:{ADA}"}}
BINDING = {"iam_binding": {"role": VIEWER, "members": [f"user:{ADA}"]}}
PUBLIC = {"role": "READER", "iamMember": "allUsers"}
WHOLE = {"bindings": [{"role": VIEWER, "members": ["iamMember:allUsers"]}]}
ACCESS = [(DRIFT, ["access"])]
# Each case has the other objects in state by the end of their type, the live `access`, and the findings.
GRANTS = {
    "untouched": ({}, [READERS, OWNERS], []),
    "role-respelled": ({}, [OWNERS, READERS | {"role": VIEWER}], []),
    "reader-added": ({}, [OWNERS, READERS, READS], ACCESS),
    "default-removed": ({}, [OWNERS], ACCESS),
    "by-member": (MEMBER, [OWNERS, READERS, READS | {"userByEmail": "Ada@example.com"}], []),
    "member-revoked": (MEMBER, [OWNERS, READERS], [("resource-missing", [])]),
    "member-promoted": (MEMBER, [OWNERS, READERS, READS, READS | {"role": "OWNER"}], ACCESS),
    "by-binding": (BINDING, [OWNERS, READS], []),
    "binding-regains-a-default": (BINDING, [OWNERS, READERS, READS], [(WIDENED, ["members"])]),
    "by-policy": ({"iam_policy": {"policy_data": json.dumps(WHOLE)}}, [PUBLIC], []),
    "by-access": ({"access": {"role": VIEWER, "user_by_email": ADA}}, [OWNERS, READERS, READS], []),
    "access-revoked": (
        {"access": {"role": "READER", "user_by_email": ADA}},
        [OWNERS, READERS],
        [("resource-missing", [])],
    ),
    "public-by-access": ({"access": {"role": "READER", "iam_member": "allUsers"}}, [OWNERS, READERS, PUBLIC], []),
    "view-authorized": ({}, [OWNERS, READERS, VIEW], ACCESS),
    "view-by-access": (
        {"access": {"view": [{"project_id": "shop", "dataset_id": "reports", "table_id": "daily"}]}},
        [OWNERS, READERS, VIEW],
        [],
    ),
    "made-public": ({}, [OWNERS, READERS, PUBLIC], [*ACCESS, ("grant-unmanaged", ["role", "member"])]),
    "public-by-member": (
        {"iam_member": {"role": VIEWER, "member": "iamMember:allUsers"}},
        [OWNERS, READERS, PUBLIC],
        [],
    ),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    objects, bodies = [], {}
    for name, (others, access, _) in GRANTS.items():
        own = {"id": f"projects/shop/datasets/{name}", "project": "shop", "dataset_id": name}
        objects.append((f"google_bigquery_dataset.{name}", own | {"access": RECORDED, "location": "eu"}))
        objects += ((f"google_bigquery_dataset_{end}.{name}", own | each) for end, each in others.items())
        bodies[f"{DATASETS}/{name}"] = {"id": f"shop:{name}", "etag": "1", "location": "EU", "access": access}
    return scan_objects(tmp_path_factory.mktemp("datasets"), objects, bodies)


@pytest.mark.parametrize("name", GRANTS)
def test_an_entry_of_access_is_drift_unless_a_state_decides_it(datasets, name):
    assert sorted(found(datasets, name)) == GRANTS[name][2]


def test_a_revoked_access_resource_is_missing_without_its_dataset_and_keeps_its_secret(tmp_path):
    own = {"id": "projects/shop/datasets/sales", "project": "shop", "dataset_id": "sales"}
    state = json.loads(state_of([("google_bigquery_dataset_access.a", own | {"role": VIEWER, "user_by_email": ADA})]))
    state["resources"][0]["instances"][0]["sensitive_attributes"] = [[{"type": "get_attr", "value": "user_by_email"}]]
    (path := tmp_path / "terraform.tfstate").write_text(json.dumps(state))
    bodies = {f"{DATASETS}/sales": {"id": "shop:sales", "etag": "1", "access": [OWNERS]}}
    with Simulator(with_parents(bodies, "shop") | bodies) as sim:
        [finding] = scan(sim.url, [path]).findings

    assert finding.check == "resource-missing"
    assert ADA not in f"{finding.resource} {finding.summary} {finding.advice_parts}"


ID, DAY = {"name": "id", "type": "INTEGER"}, {"name": "day", "type": "DATE"}
TAGGED, POLICIES = {"policyTags": {"names": ["pii"]}}, {"dataPolicies": [{"name": "mask"}]}


def schema(declared, live, fields=(), **state):
    return Case({"schema": json.dumps(declared), **state}, {"schema": {"fields": live}}, list(fields))


def record(*columns):
    return {"name": "order", "type": "RECORD", "fields": list(columns)}


OLD_FLAG = {"require_partition_filter": False, "time_partitioning": [{"type": "DAY", "require_partition_filter": True}]}
DAILY = {"timePartitioning": {"type": "DAY"}}
TABLES = {
    "respelled": schema(
        [DAY | {"description": "", "policyTags": {"names": []}}, ID | {"type": "int64"}],
        [ID | {"mode": "NULLABLE"}, DAY],
    ),
    "column-added": schema([ID], [ID, DAY], ["schema"]),
    "nested-column-dropped": schema([record(ID, DAY)], [record(ID)], ["schema"]),
    "relaxed": schema([ID | {"mode": "REQUIRED"}], [ID], ["schema"]),
    "tag-removed": schema([ID | TAGGED], [ID], ["schema"]),
    "generated": schema([ID], [ID, DAY], ignore_auto_generated_schema=True),
    "dropped-though-generated": schema([ID, DAY], [ID], ["schema"], ignore_auto_generated_schema=True),
    "policy-added": schema([ID], [ID | POLICIES], ["schema"]),
    "policy-ignored": schema([ID], [ID | POLICIES], ignore_schema_changes=["dataPolicies"]),
    "old-flag": Case(OLD_FLAG, DAILY | {"requirePartitionFilter": True}),
    "old-flag-cleared": Case(OLD_FLAG, DAILY, ["require_partition_filter"]),
    "reclustered": Case({"clustering": ["id", "day"]}, {"clustering": {"fields": ["day", "id"]}}, ["clustering"]),
    "connection": Case(
        {"biglake_configuration": [{"connection_id": "projects/shop/locations/US/connections/lake"}]},
        {"biglakeConfiguration": {"connectionId": "shop.us.lake"}},
    ),
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return scan_cases(tmp_path_factory.mktemp("tables"), "google_bigquery_table", f"{DATASETS}/data/tables", TABLES)


@pytest.mark.parametrize("name", TABLES)
def test_only_a_change_of_a_tables_meaning_is_drift(tables, name):
    assert found(tables, name) == TABLES[name].expected


def test_a_change_of_schema_shows_only_the_column(tables):
    [[change]] = (each.changes for each in tables.findings if each.resource.name == "nested-column-dropped")

    assert (change.expected, change.actual) == (("`order.day` DATE NULLABLE",), ())


def test_advice_gives_no_hcl_for_a_schema_and_the_link_opens_the_table(tables):
    [finding] = (each for each in tables.findings if each.resource.name == "column-added")

    assert "schema = " not in repr(finding.advice_parts)
    assert links(finding, datetime.now(UTC)).console.endswith("?p=shop&d=data&t=column-added&page=table&project=shop")


@pytest.mark.parametrize(("others", "expected"), [(MEMBER, []), ({}, ACCESS)])
def test_a_recorded_entry_may_go_where_grant_resources_decide_the_access(tmp_path, others, expected):
    own = {"id": "projects/shop/datasets/sales", "project": "shop", "dataset_id": "sales"}
    kept, destroyed = ({"role": "READER", "user_by_email": each} for each in (ADA, "bob@example.com"))
    objects = [("google_bigquery_dataset.sales", own | {"access": [*RECORDED, kept, destroyed]})]
    objects += ((f"google_bigquery_dataset_{end}.sales", own | each) for end, each in others.items())
    body = {"id": "shop:sales", "etag": "1", "access": [OWNERS, READERS, READS]}
    assert found(scan_objects(tmp_path, objects, {f"{DATASETS}/sales": body}), "sales") == expected
