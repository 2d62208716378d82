"""BigQuery's datasets, the grants that their bodies hold, and tables."""

import json
import re
from collections.abc import Iterator
from typing import Any

from driftd.catalog import grants, values
from driftd.catalog.overrides import FILLED_IN, Override, default
from driftd.catalog.rest.meaning import Case, Caution, Given, Meaning
from driftd.catalog.tree import UNKNOWN, Document, LeftOut, pick
from driftd.model.changes import Change, Edit
from driftd.model.refs import BINDINGS, MEMBERS, POLICY, Ref

QUOTA = 6000

_GRANTEES = {
    "userByEmail": "user_by_email",
    "groupByEmail": "group_by_email",
    "specialGroup": "special_group",
    "iamMember": "iam_member",
    "domain": "domain",
}
_DATASET_ROLES = {"READER": "dataViewer", "WRITER": "dataEditor", "OWNER": "dataOwner"}
_NAMED = {"group": "group_by_email", "domain": "domain"}
_AUTHORIZED = {"view": "view", "routine": "routine", "dataset": "dataset.dataset"}
_TARGET_KEYS = ("project_id", "dataset_id", "table_id", "routine_id")
_ACCESS = "google_bigquery_dataset_access"
_ANY_MEMBER = "iamMember:"
_KEYS = "grantKeys"
"""A live dataset has the key of each of its grants under this mark."""
_TYPES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_PROPERTIES = (
    *("description", "policyTags", "dataPolicies", "defaultValueExpression", "collation", "maxLength"),
    *("precision", "scale", "roundingMode", "rangeElementType", "foreignTypeDefinition"),
)
"""A column's other properties are not compared, since the provider drops those that its client does not know."""
_CONNECTION = re.compile(r"projects/(.+)/(?:locations|regions)/(.+)/connections/(.+)|(.+)\.(.+)\.(.+)")


def _role(role: str) -> str:
    """BigQuery gives three of its roles back under their legacy names."""
    return f"roles/bigquery.{_DATASET_ROLES[role]}" if role in _DATASET_ROLES else role


def _binding(entry: Document) -> Document:
    """Read an `access` block as a binding. For an authorized view, routine or dataset, that word stands as the role."""
    for sort, path in _AUTHORIZED.items():
        for target in pick(entry, path):
            return {"role": sort, "members": [".".join(filter(None, map(target.get, _TARGET_KEYS)))]}
    members = pick(entry, "special_group") + pick(entry, "iam_member")
    for address in pick(entry, "user_by_email"):
        members.append(address if address.startswith("deleted:") else grants.by_address(address))
    members += (f"{sort}:{name}" for sort, key in _NAMED.items() for name in pick(entry, key))
    return {"role": _role(entry.get("role") or ""), "condition": entry.get("condition"), "members": members}


def _dataset_access(attributes: Document) -> Given:
    """A dataset holds its grants in `access` blocks, and the type for one grant has the attributes of such a block."""
    path = f"projects/{attributes['project']}/datasets/{attributes['dataset_id']}"
    bindings = map(_binding, pick(attributes, "access") or [attributes])
    return Given(f"//bigquery.googleapis.com/{path}", bindings, is_record="access" in attributes)


def _policy(dataset: Document) -> Document:
    """Read the entries of `access` as bindings. An authorized view, routine or dataset is no grant."""
    entries = (
        {"role": entry["role"], "condition": entry.get("condition"), name: entry[key]}
        for entry in pick(dataset, "access")
        for key, name in _GRANTEES.items()
        if entry.get(key) and entry.get("role")
    )
    return {"bindings": list(map(_binding, entries))}


def _with_plain_members(grant: Document) -> Document:
    """The provider writes `iamMember:` before a principal that has no field of its own, such as allUsers."""
    plain = dict(grant)
    if grant.get("member"):
        plain["member"] = grant["member"].removeprefix(_ANY_MEMBER)
    if grant.get("members"):
        plain["members"] = [each.removeprefix(_ANY_MEMBER) for each in grant["members"]]
    if grant.get("policy_data"):
        plain["policy_data"] = grant["policy_data"].replace(f'"{_ANY_MEMBER}', '"')
    return plain


def _as_member(grant: Document) -> Document:
    """Read an `access` resource as a member. One that authorizes a view has no member, so it is not compared."""
    if "member" in grant:
        return _with_plain_members(grant)
    known = {name: value for name, value in grant.items() if value is not UNKNOWN}
    binding = _binding(known)
    members = () if binding["role"] in _AUTHORIZED else binding["members"]
    return {**grant, "role": binding["role"], "member": next(iter(members), None)}


def _with_keys(dataset: Document) -> Document:
    return {**dataset, _KEYS: [key for key, _ in grants.members(_policy(dataset))]}


def _is_held(case: Case, key: str) -> bool:
    """Return whether a member, a binding or a policy in some state decides the grant with this key."""
    if (grant := grants.grant_at(key)) is None:
        return False
    holders = (MEMBERS, key), (BINDINGS, grant.binding), (POLICY, "policy")
    return any(case.scan.owners(case.live.ref.part(*holder)) for holder in holders)


def _not_another_types(case: Case, change: Change) -> Change | None:
    """Drop the entries that other Terraform types decide, since state records `access` as it was before they ran."""
    added = case.scan.added_to(case.live.ref, MEMBERS)
    # Beside these types a dataset's block may not set `access`, so what that lost can be a grant that was destroyed.
    is_only_a_record = bool(added) or any(_is_held(case, key) for key in (case.live.marks or {})[_KEYS])
    # Once the last of them is destroyed, only the block can tell.
    is_only_a_record = is_only_a_record or case.scan.is_left_out(case.claim, "access")

    def is_drift(edit: Edit) -> bool:
        key = next((key for key, _ in grants.members({"bindings": [_binding(edit.after or edit.before)]})), "")
        if edit.after and key in added:
            return False
        if edit.before and is_only_a_record and key not in added and not edit.before.get("special_group"):
            return False
        # A grant resource that holds the entry gets the finding itself.
        return not _is_held(case, key)

    return change.only(is_drift)


def _columns(fields: Any, prefix: str = "") -> Iterator[str]:
    """Yield a text for each column with its type and mode, and one for each other property that it has."""
    for column in fields or ():
        name, type_ = prefix + column["name"], (column.get("type") or "").upper()
        yield f"`{name}` {_TYPES.get(type_, type_)} {(column.get('mode') or 'NULLABLE').upper()}"
        for key in _PROPERTIES:
            if any(value.values()) if isinstance(value := column.get(key), dict) else value:
                yield f"`{name}` {key}={_shown(value)}"
        yield from _columns(column.get("fields"), f"{name}.")


def _shown(value: Any) -> str:
    """The API gives a number such as `maxLength` as text, and a configuration may give either."""
    return str(value) if isinstance(value, str | int) else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _declared_columns(table: Document, _: Ref) -> Any:
    return UNKNOWN if (text := table.get("schema")) is None else list(_columns(json.loads(text or "[]")))


def _not_ignored(case: Case, change: Change) -> Change | None:
    """Drop the additions that the table's `ignore_auto_generated_schema` and `ignore_schema_changes` accept."""
    declared, ignored = case.in_state("schema"), (case.declared.marks or {})["ignore_schema_changes"]
    top_level = {text.split("`")[1] for text in declared}
    with_policies = {text.split("`")[1] for text in declared if "` dataPolicies=" in text}

    def is_drift(edit: Edit) -> bool:
        if not edit.after:
            return True
        _, name, rest = edit.after.split("`", 2)
        if case.in_state("ignore_auto_generated_schema") and name.partition(".")[0] not in top_level:
            return False
        return not (rest.startswith(" dataPolicies=") and "dataPolicies" in ignored and name not in with_policies)

    return change.only(is_drift)


def _caution(change: Change) -> Caution | None:
    """An apply only adds optional columns and edits their properties without loss. A property's text has a `=`."""
    edits = (edit for edit in change.edits if change.field == "schema" and "=" not in (edit.after or edit.before))
    if not any(edit.after or edit.before.endswith(" REQUIRED") for edit in edits):
        return None
    return Caution(
        "An apply with the old `schema` can drop columns or replace this table, and lose their data.",
        "Copy the table first, and then put its columns back by hand.",
    )


def _requires_filter(table: Document, _: Ref) -> Any:
    """The flag has an older place in `time_partitioning`. The provider fills whichever the configuration uses."""
    flags = pick(table, "require_partition_filter") + pick(table, "time_partitioning.require_partition_filter")
    return any(flags) if flags or "require_partition_filter" in table else UNKNOWN


def _as_connection(raw: Any, owner: Ref) -> str:
    """The API takes a connection as a path or with dots, and gives it back with dots."""
    if not (match := _CONNECTION.fullmatch(text := values.as_text(raw, owner))):
        return text
    project, location, name = filter(None, match.groups())
    return f"projects/{project}/locations/{location.lower()}/connections/{name}"


_GRANT = Meaning(state=_with_plain_members)
_KEY = Override(convert=values.as_key)

GIVERS = dict.fromkeys(("google_bigquery_dataset", _ACCESS), _dataset_access)

MEANINGS = {
    "datasets": Meaning(
        console="bigquery?p={project}&d={name}&page=dataset",
        overrides={
            "access max_time_travel_hours storage_billing_model": FILLED_IN,
            "access.role": Override(convert=lambda raw, owner: _role(values.as_text(raw, owner))),
            "access.*_by_email access.domain": Override(convert=values.as_lower),
            "location": Override(convert=values.as_upper),
            "max_time_travel_hours": default("168"),
            "storage_billing_model": default("LOGICAL"),
            "*.kms_key_name": _KEY,
        },
        policy=_policy,
        body=_with_keys,
        api_marks=(_KEYS,),
        default_grants=(
            "roles/bigquery.dataOwner/projectOwners",
            "roles/bigquery.dataEditor/projectWriters",
            "roles/bigquery.dataViewer/projectReaders",
        ),
        allowances={"access": _not_another_types},
        restoring=(
            "Restore it with `UNDROP SCHEMA`, within its time travel window. An apply would create an empty dataset, "
            "which takes the name that the old one needs."
        ),
    ),
    f"datasets.{MEMBERS}": Meaning(state=_as_member, aliases=(_ACCESS,), private=tuple(_GRANTEES.values())),
    **{f"datasets.{collection}": _GRANT for collection in (BINDINGS, POLICY)},
    "tables": Meaning(
        console="bigquery?p={project}&d={dataset}&t={name}&page=table",
        overrides={
            "schema": Override(
                type="texts",
                api="schema.fields",
                in_state=_declared_columns,
                in_api=lambda table, _: list(_columns(pick(table, "schema.fields"))),
                convert=values.as_text,
            ),
            "require_partition_filter": Override(in_state=_requires_filter),
            "time_partitioning.require_partition_filter": LeftOut("Compared as `require_partition_filter`"),
            "external_data_configuration.schema": LeftOut("The API gives it back only as part of `schema`"),
            "external_data_configuration.compression": default("NONE"),
            "clustering table_constraints.primary_key.columns": Override(ordered=True),
            "*.connection_id": Override(convert=_as_connection),
            "*.kms_key_name": _KEY,
        },
        state_marks=("ignore_auto_generated_schema", "ignore_schema_changes"),
        allowances={"schema": _not_ignored},
        caution=_caution,
        restoring="Restore its data by time travel, which lasts a week at most. An apply would create it with no rows.",
    ),
}
