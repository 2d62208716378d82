import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftd import Config
from driftd.model.globs import matches, matches_path

WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def as_regex(pattern, path):
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
    return bool(re.fullmatch("".join(WILDCARDS.get(part) or re.escape(part) for part in parts), path, re.S))


def joined(segment):
    return st.lists(segment, min_size=1, max_size=4).map("/".join)


GLOBS = joined(st.just("**") | st.text("a.[]\\!*?", min_size=1, max_size=3).filter(lambda glob: "**" not in glob))
PATHS = joined(st.text("a.[]\\!", min_size=1, max_size=2))


@settings(max_examples=500)
@given(pattern=GLOBS, paths=st.lists(PATHS, min_size=8, max_size=8))
def test_only_stars_and_question_marks_are_special_in_a_path_glob(pattern, paths):
    assert [matches_path(pattern, path) for path in paths] == [as_regex(pattern, path) for path in paths]


def test_an_ignore_changes_rule_refuses_a_globstar_inside_a_segment():
    with pytest.raises(ValueError, match="whole segment"):
        Config(ignore=[{"source": "gs://b/**.tfstate", "ignore_changes": "all"}])


def test_a_name_glob_crosses_slashes_and_takes_brackets_literally():
    assert matches('module.a["x"].*', 'module.a["x"].b/c')
    assert not matches("vm[01]", "vm0")
