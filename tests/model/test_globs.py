import re

from hypothesis import given, settings
from hypothesis import strategies as st

from driftd.model.globs import matches, matches_path

WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def released(pattern, path):
    """What a bucket's glob matched in the release, as a regular expression."""
    parts = re.split(r"((?<![^/])\*\*/|\*\*|\*|\?)", pattern)
    return bool(re.fullmatch("".join(WILDCARDS.get(part) or re.escape(part) for part in parts), path, re.S))


@settings(max_examples=1500)
@given(pattern=st.text("a[/**?", max_size=7), paths=st.lists(st.text("a[/", max_size=5), min_size=8, max_size=8))
def test_a_path_glob_matches_what_it_matched_in_the_release(pattern, paths):
    assert [matches_path(pattern, path) for path in paths] == [released(pattern, path) for path in paths]


def test_a_name_glob_crosses_slashes_and_takes_brackets_literally():
    assert matches('module.a["x"].*', 'module.a["x"].b/c')
    assert not matches("vm[01]", "vm0")
