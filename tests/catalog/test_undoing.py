"""A resource's attributes as they were before some edits."""

from driftd.catalog.registry import kind_of
from driftd.catalog.tree import Block
from driftd.catalog.undoing import undone
from driftd.model.refs import Ref

URL_MAP = Ref("projects/acme/global/urlMaps/shop")


def url_map(matcher, hosts):
    rules = [{"hosts": [f"shop-{number}.example.com"], "pathMatcher": matcher} for number in range(hosts)]
    return kind_of(URL_MAP).from_api(URL_MAP, {"hostRules": rules})


def test_undoing_a_change_to_every_member_describes_each_member_once(monkeypatch):
    tree, old, new = kind_of(URL_MAP).attributes, url_map("old", 50), url_map("new", 50)
    edits = [edit for change in tree.compare(old.attributes, new.attributes, "") for edit in change.edits]
    described, describe = [], Block.describe
    monkeypatch.setattr(Block, "describe", lambda self, entry: described.append(entry) or describe(self, entry))

    result = undone(new, edits)

    assert (len(edits), len(described)) == (100, 50)
    assert list(tree.compare(old.attributes, result.attributes, "")) == []
