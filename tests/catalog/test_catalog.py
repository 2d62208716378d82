import pytest

from driftd.catalog.compute.storage import image_source
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.model.refs import parse_link
from tests.estate import API, LISTED_TYPES, found

OWN, PUBLIC = "projects/acme/global/images/", "projects/debian-cloud/global/images/"


@pytest.mark.parametrize("type_name", LISTED_TYPES)
def test_every_type_is_compared_and_missed(estate, type_name):
    path = estate.of_type(type_name)
    report = estate.scan()
    assert (found(report), report.gaps, report.coverage.compared) == ([], (), {type_name: 1})
    del estate.world[path]
    assert found(estate.scan()) == [("resource-missing", "thing")]
    assert estate.asked(path)


@pytest.mark.parametrize("type_name", [name for name, (kind, _) in TERRAFORM_TYPES.items() if kind.has_labels])
def test_every_labelled_type_shows_label_drift(estate, type_name):
    body = estate.world[estate.of_type(type_name, env="prod")]
    body.get("properties", body)["labels"] = {"env": "dev"}
    [finding] = estate.scan().findings
    assert (finding.check, finding.changes[0].field) == ("label-drift", "labels.env")
    assert finding.commands


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        (f"{API}{PUBLIC}x", [f"{PUBLIC}x"]),
        (f"{PUBLIC}family/x", [f"{PUBLIC}family/x"]),
        ("global/images/x", [f"{OWN}x"]),
        ("global/images/family/x", [f"{OWN}family/x"]),
        ("family/x", [f"{OWN}family/x"]),
        ("family/debian-12", [f"{OWN}family/debian-12", f"{PUBLIC}family/debian-12"]),
        ("debian-cloud/x", [f"{PUBLIC}x", f"{PUBLIC}family/x"]),
        ("x", [f"{OWN}x", f"{OWN}family/x"]),
        ("debian-9", [f"{OWN}debian-9", f"{PUBLIC}debian-9", f"{OWN}family/debian-9", f"{PUBLIC}family/debian-9"]),
    ],
)
def test_every_form_of_source_image(text, candidates):
    assert list(image_source(text, "acme").candidates) == candidates


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (f"{API}projects/example.com:p/zones/z-1-a/disks/d", ("example.com:p", "zones/z-1-a", "disks", "d")),
        ("projects/global/regions/r/disks/global?uniqueId=1", ("global", "regions/r", "disks", "global")),
        ("//compute.googleapis.com/projects/p/global/images/family", ("p", "global", "images", "family")),
    ],
)
def test_a_link_is_split_into_its_parts(text, parts):
    ref = parse_link(text)
    assert (ref.project, ref.scope, ref.collection, ref.name) == parts
