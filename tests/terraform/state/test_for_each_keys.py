"""An address quotes its ``for_each`` key as `terraform state list` does."""

import pytest


@pytest.mark.parametrize(
    ("key", "quoted"),
    [
        ("${a}-%{b}", '"$${a}-%%{b}"'),
        ("$5 {100%}", '"$5 {100%}"'),
        ('a"b\\c', r'"a\"b\\c"'),
        ("a\n\t\b\f\x7f", r'"a\n\t\u0008\u000c\u007f"'),
        ("é\u00a0\U000e0001", r'"é\u00a0\U000e0001"'),
    ],
)
def test_a_key_is_escaped_as_in_hcl(estate, key, quoted):
    del estate.world[estate.vm("vm")]
    estate.resources[0]["instances"][0]["index_key"] = key
    [finding] = estate.scan().findings
    assert (finding.address, finding.block) == (f"google_compute_instance.vm[{quoted}]", "google_compute_instance.vm")
