import pytest

from driftd.advice import hcl


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ('say "hi" \\', r'"say \"hi\" \\"'),
        ("${a} %{b} $c 5%", '"$${a} %%{b} $c 5%"'),
        ("a\nb\r\t\x1b\u202e\U000e0001é", r'"a\nb\r\t\u001b\u202e\U000e0001é"'),
    ],
)
def test_text_is_escaped(text, written):
    assert hcl.quoted(text) == written


def test_a_comment_stays_on_one_line():
    assert hcl.comment("a\nb = 1") == r"# a\nb = 1"


def test_a_key_is_quoted_unless_it_is_a_plain_name():
    lines = [line for key in ("cost-centre", "for", "1st", "a.b") for line in hcl.attribute(key, 1)]

    assert hcl.aligned(lines) == ["cost-centre = 1", '"for"       = 1', '"1st"       = 1', '"a.b"       = 1']
