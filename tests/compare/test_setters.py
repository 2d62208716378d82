import pytest

from driftd.catalog.registry import KINDS, TERRAFORM_TYPES
from driftd.compare.setters import SETTERS, setters_of


@pytest.mark.parametrize("row", SETTERS, ids=lambda row: f"{row.kind}:{','.join(row.fields)}")
def test_each_row_names_fields_parts_and_types_that_the_catalog_has(row):
    kind = KINDS[row.kind]
    for field in row.fields:
        assert setters_of(row.kind)[field] is row
        node = kind.attributes
        for name in field.split("."):
            node = node.children[node.places[name]]
    assert all(KINDS[name].part for name in (row.owned_by, row.added_by) if name)
    assert all(TERRAFORM_TYPES[name][0] is kind for name in row.partial_types)
    if row.added_by:
        assert {TERRAFORM_TYPES[name][0].name for name in row.types} == {row.added_by}
