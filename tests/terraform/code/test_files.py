"""Configuration files as people save them, and as they should not."""

import os

import pytest

from driftd.terraform.code.files import LARGEST_FILE
from tests.terraform.code.tree import PROVIDER, VM, backend, call, read, resource, write

BLOCK = f"{VM}.vm"
MAIN = f"""# A comment with resource "{VM}" "vm" in it.
{backend("gcs", bucket="team-1e3", prefix="prod")}
locals {{
  text = <<-EOT
    resource "{VM}" "vm" {{
  EOT
  size = 1e3
}}
resource {VM} vm {{
  name = "é-${{var.x}}"
  lifecycle {{
    ignore_changes = [
      labels["a.b"], # why
      /* and */ disk.0.size,
    ]
  }}
}}
"""


def told(root):
    ignored = {rule.block: rule.ignore_changes for rule in root.rules}
    return root.states.source.source, str(root.location(BLOCK)), ignored


@pytest.mark.parametrize(
    "save", [str, lambda text: text.replace("\n", "\r\n"), lambda text: f"\ufeff{text}", str.rstrip]
)
def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, save):
    [root] = read(tmp_path, {"main.tf": save(MAIN)}).roots
    assert told(root) == ("gs://team-1e3/prod/*.tfstate", "main.tf:15", {BLOCK: ('labels["a.b"]', "disk.0.size")})


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_json_syntax_has_lines_lists_and_keys_given_twice(tmp_path, save):
    text = f"""{{
      "//": "a \\": comment",
      "terraform": [{{"backend": {{"gcs": {{"bucket": "b"}}}}}}],
      "resource": {{"{VM}": {{"other": {{}}}}}},
      "resource": {{"{VM}": [{{
        "vm": [{{"lifecycle": {{"ignore_changes": ["labels[\\"env\\"]"]}}}}]
      }}]}}
    }}"""
    [root] = read(tmp_path, {"main.tf.json": save(text)}).roots
    assert told(root) == ("gs://b/*.tfstate", "main.tf.json:6", {BLOCK: ('labels["env"]',)})
    assert root.location(f"{VM}.other").line == 4


@pytest.mark.parametrize(
    ("first", "override", "merged"),
    [
        ("[tags]", "[labels]", ("labels",)),
        ("[tags]", "[]", ("tags",)),
        ("[tags]", None, ("tags",)),
        ("all", "[labels]", "all"),
        (None, "all", "all"),
        ('["*"]', None, "all"),
        ('["labels.env"]', None, ("labels.env",)),
        ("var.ignored", None, "unknown"),
        ("[labels[var.key]]", None, "unknown"),
    ],
)
@pytest.mark.parametrize("name", ["override.tf", "a_override.tf"])
def test_an_override_replaces_a_list_and_leaves_the_location(tmp_path, first, override, merged, name):
    files = {"z.tf": PROVIDER + resource(ignore_changes=first), name: resource(ignore_changes=override)}
    [root] = read(tmp_path, files).roots
    assert told(root)[1:] == ("z.tf:2", {BLOCK: merged})


@pytest.mark.parametrize(
    ("registry", "file"),
    [("registry.opentofu.org", "main.tofu"), ("registry.terraform.io", "main.tf"), ("", "main.tofu")],
)
def test_a_tofu_file_hides_its_twin_unless_terraform_initialised_the_root(tmp_path, registry, file):
    files = dict.fromkeys(("main.tf", "main.tofu", ".hidden.tf"), PROVIDER + resource())
    [root] = read(tmp_path, files | {".terraform.lock.hcl": f'provider "{registry}/hashicorp/google" {{}}'}).roots
    assert root.location(BLOCK).file == file


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.tf", 'a = 1\nb = "hush" "hush"\n', "is not valid HCL, from line 2"),
        ("bad.tf", '{"hush": 1}', "is not valid HCL"),
        ("bad.tf", 'resource "hush" {}', "has a resource block with the wrong number of labels on line 1"),
        ("bad.tf", lambda: ') ] "hush ${ {\n' * 250_000, "is not valid HCL"),
        ("bad.tf", lambda: "a = " + '"${' * 5000, "is not valid HCL"),
        (
            "bad.tf",
            lambda: backend("x").replace("{\n  }", f"{{\na = {'[' * 5000}{']' * 5000}\n}}"),
            "is nested too deeply",
        ),
        ("bad.tf", 'a = "hush"'.encode("utf-16"), "is not UTF-8 text"),
        ("bad.tf.json", '{\n"hush": }', "is not valid JSON, from line 2"),
        ("bad.tf.json", '{"resource": "hush"}', "has a value where"),
        ("bad.tf.json", lambda: "[" * 100_000, "is nested too deeply"),
    ],
)
def test_a_file_that_does_not_parse_is_named_and_never_quoted(tmp_path, name, content, cause):
    files = {"main.tf": backend("gcs", bucket="b"), name: content() if callable(content) else content}
    repository = read(tmp_path, files)
    [note], [rule] = repository.notes, repository.roots[0].rules
    assert (note.startswith(f"{name} {cause}"), "hush" in note) == (True, False)
    assert (rule.block, rule.ignore_changes) == ("*", "unknown")


def test_a_huge_file_a_pipe_and_a_link_to_itself_are_refused_unread(tmp_path):
    write(tmp_path, {"main.tf": backend("gcs", bucket="b"), "huge.tf": ""})
    os.truncate(tmp_path / "huge.tf", 25 * LARGEST_FILE)
    os.mkfifo(tmp_path / "pipe.tf")
    (tmp_path / "self.tf").symlink_to("self.tf")
    assert [note.partition(", so")[0] for note in read(tmp_path).notes] == [
        "huge.tf is larger than the limit of 4 MiB",
        "pipe.tf is not a regular file",
        "self.tf cannot be read (Too many levels of symbolic links)",
    ]


def test_links_to_folders_are_named_if_they_loop_or_lead_out(tmp_path):
    top = write(tmp_path / "repo", {"a/main.tf": backend("local") + call("m", "./up/a")})
    write(tmp_path, {"elsewhere/main.tf": PROVIDER})
    for name, target in {"a/up": "..", "same": "a", "out": "../elsewhere", "self": "self"}.items():
        (top / name).symlink_to(target)
    repository = read(top)
    assert [root.folder.name for root in repository.roots] == ["a"]
    assert [note.replace(f"{top}/", "").partition(", so")[0] for note in repository.notes] == [
        "In a, module.m calls itself",
        "A link that makes a loop was not followed: a/up.",
        "A link out of the repository was not searched for roots: out. Give it as --repo.",
    ]


def test_modules_that_multiply_stop_at_a_limit(tmp_path):
    files = {f"m{n}/main.tf": call("a", f"../m{n + 1}") + call("b", f"../m{n + 1}") for n in range(40)}
    repository = read(tmp_path, files | {"m40/main.tf": "", "main.tf": PROVIDER + call("m", "./m0")})
    assert "past the limit of 5,000 calls" in repository.notes[0]


def test_an_edited_file_is_read_again(tmp_path):
    for bucket in ("one", "three"):
        [root] = read(tmp_path, {"main.tf": backend("gcs", bucket=bucket)}).roots
        assert root.states.source.source == f"gs://{bucket}/*.tfstate"
