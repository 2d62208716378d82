"""Windows keys that are added where state sets none."""

import json

import pytest

from tests.estate import found


@pytest.mark.parametrize(
    ("key", "users"),
    [
        ({"userName": "eve"}, ("eve",)),
        ({"userName": "eve", "expireOn": "2099-01-01T00:00:00Z"}, ("eve",)),
        ({"userName": "eve", "expireOn": "2020-01-01T00:00:00Z"}, None),
        ({"userName": "eve\x1b[0m"}, ("(unnamed)",)),
        (["no key"], None),
    ],
)
def test_a_lasting_windows_key_is_reported(estate, key, users):
    vm = estate.vm("vm")
    estate.attributes(vm).update(metadata={})
    estate.world[vm]["metadata"] = {"items": [{"key": "windows-keys", "value": json.dumps(key)}]}
    report = estate.scan()
    assert found(report) == ([("ssh-key-added", "vm")] if users else [])
    assert [change.actual for each in report.findings for change in each.changes] == ([users] if users else [])
