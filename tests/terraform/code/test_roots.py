"""Which folders are roots, and where their states are."""

import pytest

from tests.terraform.code.tree import PROVIDER, VM, backend, call, initialised, read, resource

REMOTE = 'terraform {\n backend "remote" {\n organization = "o"\n workspaces { %s }\n }\n}\n'
CLOUD = 'terraform {\n cloud {\n organization = "o"\n workspaces { %s }\n }\n}\n'
HCP = {"hostname": "app.terraform.io"}


def source(root):
    return root.states.source.model_dump(exclude_defaults=True)


def test_modules_examples_and_hidden_or_excluded_folders_are_no_roots(tmp_path):
    files = {
        "backend/main.tf": backend("gcs", bucket="b") + call("old", "../modules/old"),
        "provider/main.tf": PROVIDER,
        "applied/main.tf": "",
        "applied/terraform.tfstate": "{}",
        "broken/main.tf": "{{",
        "modules/old/main.tf": PROVIDER,
        "modules/unused/main.tf": resource(),
        "modules/unused/examples/basic/main.tf": PROVIDER,
        "backend/.terraform/modules/m/main.tf": backend("gcs", bucket="b"),
        "sandbox/main.tf": PROVIDER,
    }
    roots = read(tmp_path, files, exclude_states=["*/sandbox"]).roots
    assert [root.folder.name for root in roots] == ["applied", "backend", "broken", "provider"]
    assert roots[2].problem.startswith("may name a backend in main.tf, which is not valid HCL")


@pytest.mark.parametrize(
    ("text", "expected", "state", "workspace"),
    [
        (backend("gcs", bucket="b", prefix="/a/b/"), {"source": "gs://b/a/b/*.tfstate"}, "gs://b/a/b/w.tfstate", "w"),
        (
            backend("s3", bucket="b", key="a/k", region="eu-west-1"),
            {"source": "s3://b/a/k", "workspaces": "s3://b/env:/*/a/k", "region": "eu-west-1"},
            *("s3://b/env:/w/a/k", "w"),
        ),
        (
            backend("s3", bucket="b", key="k", workspace_key_prefix="envs"),
            {"source": "s3://b/k", "workspaces": "s3://b/envs/*/k"},
            *("s3://b/k", "default"),
        ),
        (backend("http", address="https://h/s"), {"source": "https://h/s"}, "https://h/s", None),
        (REMOTE % 'name = "n"', {"source": "hcp://o/n"} | HCP, "hcp://o/n", None),
        (REMOTE % 'prefix = "app-"', {"source": "hcp://o/app-*"} | HCP, "hcp://o/app-w", "w"),
        (CLOUD % 'tags = ["a", "b"]', {"source": "hcp://o/*", "tags": ["a", "b"]} | HCP, "hcp://o/w", "w"),
        (CLOUD % 'tags = { k = "v" }', {"source": "hcp://o/*", "tags": ["k=v"]} | HCP, "hcp://o/w", "w"),
        (
            CLOUD % '\ntags = ["a"]\nproject = "Shop"\n',
            {"source": "hcp://o/*", "tags": ["a"], "hcp_project": "Shop"} | HCP,
            *("hcp://o/w", "w"),
        ),
    ],
)
def test_a_backend_gives_its_states_in_every_workspace(tmp_path, text, expected, state, workspace):
    [root] = read(tmp_path, {"main.tf": text}).roots
    assert (source(root), root.workspace(state)) == (expected, workspace)


def test_a_variable_gives_the_project_of_a_cloud_block_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CLOUD_PROJECT", "Shop")
    roots = read(tmp_path, {"a/main.tf": CLOUD % 'tags = ["a"]', "b/main.tf": REMOTE % 'prefix = "app-"'}).roots
    assert [source(root).get("hcp_project") for root in roots] == ["Shop", None]


def test_an_empty_cloud_block_is_filled_from_variables(tmp_path, monkeypatch):
    for name, value in {"CLOUD_ORGANIZATION": "o", "CLOUD_HOSTNAME": "tfe.example.com", "WORKSPACE": "w"}.items():
        monkeypatch.setenv(f"TF_{name}", value)
    [root] = read(tmp_path, {"main.tf": "terraform {\n cloud {}\n}\n"}).roots
    assert source(root) == {"source": "hcp://o/w", "hostname": "tfe.example.com"}


@pytest.mark.parametrize("folder", [".terraform", "data"])
def test_what_init_stored_beats_the_literals(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("TF_DATA_DIR", folder)
    stored = initialised("gcs", bucket="real", prefix=None, credentials="hush")
    [root] = read(
        tmp_path, {"main.tf": backend("gcs", bucket="PLACEHOLDER"), f"{folder}/terraform.tfstate": stored}
    ).roots
    assert (source(root), "hush" in repr(root)) == ({"source": "gs://real/*.tfstate"}, False)


def test_init_stores_tags_with_their_type(tmp_path):
    tags = {"value": ["a"], "type": ["tuple", ["string"]]}
    stored = initialised("cloud", organization="o", hostname=None, workspaces={"name": None, "tags": tags})
    [root] = read(tmp_path, {"main.tf": "", ".terraform/terraform.tfstate": stored}).roots
    assert source(root)["tags"] == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (backend("gcs"), "whose `bucket` is not written out. Run `terraform init`"),
        (backend("gcs", bucket="b", prefix="${var.hush}"), "whose `prefix` is not written out"),
        (backend("gcs", bucket="b", prefix="**"), "takes for a wildcard"),
        (backend("azurerm", access_key="hush"), "a backend that driftd does not read (azurerm)"),
        (backend("http", address="file:///hush"), "is not valid"),
        (backend("http", address="https://u:hush/x@h"), "is not valid"),
        (backend("s3", bucket="b", key="k", region="hush.example.com/"), "is not valid"),
        (CLOUD % "tags = var.hush", "`tags` are not written out"),
    ],
)
def test_a_root_whose_state_cannot_be_located_says_why(tmp_path, text, cause):
    [root] = read(tmp_path, {"main.tf": text}).roots
    assert (root.states, cause in root.problem, "hush" in root.problem) == (None, True, False)


def test_a_block_outside_the_repository_is_placed_at_the_nearest_call(tmp_path):
    installed = {"Modules": [{"Key": "", "Dir": "."}, {"Key": "own.public", "Dir": ".terraform/modules/p"}]}
    files = {
        ".git": "",
        "infra/root/main.tf": PROVIDER + call("own", "../../modules/own"),
        "modules/own/main.tf": resource() + call("public", "acme/lb/google") + call("absent", "acme/db/google"),
        "infra/root/.terraform/modules/modules.json": installed,
        "infra/root/.terraform/modules/p/main.tf": call("inner", "./inner"),
        "infra/root/.terraform/modules/p/inner/main.tf": resource(ignore_changes="[tags]"),
    }
    read(tmp_path, files)
    repository = read(tmp_path / "infra")
    [root] = repository.roots
    blocks = ("module.own", "module.own.module.public.module.inner", "module.own.module.absent")
    assert [str(root.location(f"{each}.{VM}.vm")) for each in blocks] == [
        f"../modules/own/main.tf:{n}" for n in (1, 3, 6)
    ]
    assert (root.location(f"module.own.{VM}.vm").folder, root.location(f"{VM}.gone")) == ("infra", None)
    assert [(rule.block, rule.ignore_changes) for rule in root.rules] == [
        (f"{blocks[1]}.{VM}.vm", ("tags",)),
        (f"{blocks[2]}.*", "unknown"),
    ]
    assert "module.own.module.absent is not installed" in repository.notes[0]


def test_a_moved_block_is_known_by_its_old_address_too(tmp_path):
    moves = "".join(
        f"moved {{\n from = {old}\n to = {new}\n}}\n"
        for old, new in [(f"{VM}.a", f"{VM}.b"), (f"{VM}.b", f"module.m[0].{VM}.vm")]
    )
    files = {"main.tf": PROVIDER + call("m", "./m") + moves, "m/main.tf": resource(ignore_changes="all")}
    [root] = read(tmp_path, files).roots
    assert str(root.location(f"{VM}.a")) == "m/main.tf:1"
    assert {rule.block: rule.ignore_changes for rule in root.rules}[f"{VM}.a"] == "all"


def test_terragrunt_units_are_read_from_their_cache(tmp_path):
    unit, cache = 'terraform {\n source = "${get_repo_root()}/modules//app"\n}\n', "live/prod/.terragrunt-cache/x/y/app"
    module = backend("gcs") + resource(ignore_changes="[tags]")
    files = {
        "live/terragrunt.hcl": "remote_state {}\n",
        "live/dev/terragrunt.hcl": unit,
        "live/prod/terragrunt.hcl": unit,
        "modules/app/main.tf": module,
        f"{cache}/terragrunt.hcl": unit,
        f"{cache}/main.tf": module,
        f"{cache}/.terraform/terraform.tfstate": initialised("gcs", bucket="b", prefix="prod"),
    }
    dev, prod = read(tmp_path, files).roots
    assert "Run `terragrunt init` there" in dev.problem
    assert (source(prod), prod.rules[0].ignore_changes) == ({"source": "gs://b/prod/*.tfstate"}, ("tags",))
    assert str(prod.location(f"{VM}.vm")) == "live/prod/terragrunt.hcl:1"


@pytest.mark.parametrize("stored", [None, "dev", "other"])
def test_a_root_has_a_backend_for_each_file_of_settings(tmp_path, stored):
    files = {
        "main.tf": backend("gcs", bucket="b"),
        "dev.gcs.tfbackend": 'prefix = "dev"',
        "backends/prod.conf": 'prefix = "prod"',
        "backend.tfvars": "replicas = 3",
        "nested/main.tf": "",
        "nested/its.tfbackend": 'prefix = "nested"',
    }
    files |= {".terraform/terraform.tfstate": initialised("gcs", bucket="b", prefix=stored)} if stored else {}
    expected = {"gs://b/dev/*.tfstate": "dev.gcs.tfbackend", "gs://b/prod/*.tfstate": "backends/prod.conf"}
    expected |= {"gs://b/other/*.tfstate": "None"} if stored == "other" else {}
    assert {source(root)["source"]: str(root.backend_file) for root in read(tmp_path, files).roots} == expected


def test_a_backend_that_has_changed_since_init_is_told(tmp_path):
    stored = {".terraform/terraform.tfstate": initialised("gcs", bucket="b", prefix="old")}
    [note] = read(tmp_path, {"main.tf": backend("gcs", bucket="b", prefix="new")} | stored).notes
    [root] = read(tmp_path, {"main.tf": backend("s3", bucket="b", key="k")}).roots
    assert ("another prefix than" in note, "another kind of backend" in root.problem) == (True, True)


def test_an_absolute_data_folder_is_only_the_current_folders(tmp_path, monkeypatch):
    files = {f"{name}/main.tf": backend("gcs", bucket=name) for name in "ab"}
    read(tmp_path, files | {".data/terraform.tfstate": initialised("gcs", bucket="stored")})
    monkeypatch.setenv("TF_DATA_DIR", str(tmp_path / ".data"))
    monkeypatch.chdir(tmp_path / "a")
    assert [source(root)["source"] for root in read(tmp_path).roots] == ["gs://stored/*.tfstate", "gs://b/*.tfstate"]


def test_neither_a_name_nor_terragrunt_hides_a_root(tmp_path):
    files = {
        "examples/broken/main.tf": "{{",
        "legacy/vpc/main.tf": backend("gcs", bucket="b") + call("odd", "./\\u0000"),
        "live/terragrunt.hcl": 'terraform {\n source = "${local.modules}//vpc?ref=v1"\n}\n',
        "test/main.tf": PROVIDER,
    }
    assert [root.folder.name for root in read(tmp_path, files).roots] == ["broken", "vpc", "live", "test"]


@pytest.mark.parametrize(
    ("old", "new", "unknown"),
    [
        (f"{VM}.a", f"module.far.{VM}.vm", f"{VM}.a"),
        ("module.a", "module.far.module.b", "module.a.*"),
        (f'{VM}.many["a"]', f"{VM}.vm", f"{VM}.many"),
    ],
)
def test_what_a_move_leaves_in_doubt_is_unknown(tmp_path, old, new, unknown):
    text = PROVIDER + call("far", "acme/far/google") + resource("many") + resource("vm", "all")
    [root] = read(tmp_path, {"main.tf": f"{text}moved {{\n from = {old}\n to = {new}\n}}\n"}).roots
    assert (root.rules[-1].block, root.rules[-1].ignore_changes) == (unknown, "unknown")
