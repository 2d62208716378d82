"""Scans, repairs and `discover` on a repository."""

import json

import pytest
import yaml

from tests.estate import API, ZONE, found, reasons, stuck_pool
from tests.repair.repair_driver import results
from tests.terraform.backends.servers import gcs, s3, serving, use_s3
from tests.terraform.code.tree import PROVIDER, VM, backend, call, initialised, resource, scan_repository, write


def drifted(estate, name="vm", module=None, **live):
    path = estate.vm(name, env="prod", team="a")
    estate.world[path]["labels"] |= live or {"env": "dev"}
    estate.resources[-1] |= {"module": module} if module else {}
    return path


def fields(report):
    return [change.field for finding in report.findings if finding.status == "open" for change in finding.changes]


@pytest.fixture
def store(monkeypatch):
    with serving(gcs(objects := {})) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield objects


@pytest.mark.parametrize(
    ("ignored", "left"),
    [
        ("all", []),
        ("[labels]", []),
        ('[labels["env"]]', ["labels.team"]),
        ("[labels.team, tags]", ["labels.env"]),
        ('[labels["en"], label]', ["labels.env", "labels.team"]),
    ],
)
def test_a_change_under_ignore_changes_is_ignored_with_its_place(estate, ignored, left):
    drifted(estate, module='module.app["a.b"]', env="dev", team="b")
    report = scan_repository(estate, {"main.tf": call("app", "./app"), "app/vm.tf": "\n" + resource("vm", ignored)})
    [finding] = report.findings
    assert (fields(report), str(finding.location)) == (left, "app/vm.tf:2")
    assert finding.ignored_by == (None if left else "ignore_changes: app/vm.tf:3")


def test_ignoring_all_hides_no_deletion_and_no_other_block(estate):
    del estate.world[estate.vm("vm")]
    drifted(estate, "vm-2")
    report = scan_repository(estate, {"main.tf": resource("vm", "all") + resource("vm-2")})
    assert [finding.status for finding in report.findings] == ["open", "open"]


@pytest.mark.parametrize(
    ("ignored", "cards", "left"),
    [
        ("network_interface[0].nic_type", 1, []),
        ("network_interface[1].nic_type", 1, ["network_interface.nic_type"]),
        ("network_interface[1]", 2, ["network_interface.0.nic_type"]),
        ("network_interface", 2, []),
    ],
)
def test_an_index_ignores_only_that_block(estate, ignored, cards, left):
    vm = estate.vm("vm")
    estate.attributes(vm)["network_interface"] = [{"nic_type": "GVNIC"}] * cards
    estate.world[vm]["networkInterfaces"] = [{"nicType": "VIRTIO_NET"}] * cards
    assert fields(scan_repository(estate, {"main.tf": resource("vm", f"[{ignored}]")})) == left


@pytest.mark.parametrize(("index", "left"), [(0, ["a"]), (1, ["z"]), (2, ["a", "z"])])
def test_an_index_counts_in_states_order_where_blocks_are_compared_as_a_set(estate, index, left):
    vm, disks = estate.vm("vm"), [API + estate.live(ZONE, "disks", name) for name in "za"]
    estate.attributes(vm)["attached_disk"] = [{"source": disk, "mode": "READ_WRITE"} for disk in disks]
    estate.world[vm]["disks"] = [{"source": disk, "mode": "READ_ONLY"} for disk in disks]
    [finding] = scan_repository(estate, {"main.tf": resource("vm", f"[attached_disk[{index}].mode]")}).findings
    assert [member.rpartition("/")[2] for member in finding.changes[0].actual] == [f"{n}: READ_ONLY" for n in left]


def test_ignoring_a_set_does_not_hide_the_loss_of_another_resources_member(estate):
    vm, disks = estate.vm("vm"), [estate.live(ZONE, "disks", name) for name in ("declared", "by-hand")]
    estate.attributes(vm)["attached_disk"] = []
    estate.world[vm]["disks"] = [{"source": API + disks[1]}]
    attributes = {"instance": API + vm, "disk": API + disks[0], "project": "acme", "zone": "us-central1-a"}
    estate.resources.append(
        {
            "mode": "managed",
            "type": "google_compute_attached_disk",
            "name": "d",
            "instances": [{"attributes": attributes}],
        }
    )
    [finding] = scan_repository(estate, {"main.tf": resource("vm", "[attached_disk]")}).findings
    assert (finding.status, [(c.expected, c.actual) for c in finding.changes]) == ("open", [((disks[0],), ())])


def test_the_daemon_repairs_around_what_is_ignored(estate, shop):
    vm = drifted(estate, env="dev", team="b")
    estate.save()
    repos = [write(estate.folder, {"main.tf": resource("vm", '[labels["env"]]')})]
    shop.daemon_scan(repos=repos, policy={"grace": "0s"})
    assert estate.world[vm]["labels"] == {"env": "dev", "team": "a"}


@pytest.mark.parametrize(
    "files", [{"main.tf": call("app", "acme/app/google")}, {"main.tf": call("app", "./app"), "app/a.tf": "{{"}]
)
def test_nothing_is_repaired_where_ignore_changes_is_unknown(estate, shop, files):
    drifted(estate, module="module.app[0]")
    own = drifted(estate, "own")
    report = shop.fix(repos=[write(estate.folder, files)])
    assert (results(report), report.complete) == ([("done", None), ("refused", "evidence")], True)
    assert ([write.path for write in shop.writes], len(report.notes)) == ([f"{own}/setLabels"], 1)
    assert results(shop.fix(repos=[estate.folder], findings=[report.findings[1].id])) == [("refused", "evidence")]


def test_commands_name_the_program_the_root_and_the_workspace(estate, monkeypatch):
    monkeypatch.chdir(estate.folder)
    for name, state in {"a": "terraform.tfstate.d/blue/terraform.tfstate", "b": "terraform.tfstate"}.items():
        estate.resources = []
        del estate.world[estate.vm(name)]
        estate.resources[0]["provider"] = (
            f'provider["registry.{"opentofu.org" if name == "a" else "terraform.io"}/hashicorp/google"]'
        )
        estate.save(f"envs/{name}/{state}", lineage=name)
        write(estate.folder, {f"envs/{name}/main.tf": resource(name)})
    report = estate.scan("envs", repos=["."])
    assert ([" ".join(finding.commands[0]) for finding in report.findings], report.gaps) == (
        [
            f"env TF_WORKSPACE=blue tofu -chdir=envs/a apply -target={VM}.a",
            f"terraform -chdir=envs/b apply -target={VM}.b",
        ],
        (),
    )
    assert estate.scan("envs/a").findings[0].commands == report.findings[0].commands


def test_a_copy_of_a_state_belongs_to_that_states_root(estate):
    drifted(estate)
    copy = estate.save("pulled.json", serial=2)
    [finding] = scan_repository(estate, {"main.tf": resource("vm", "all")}, states=[str(copy)]).findings
    assert (finding.source, finding.status, str(finding.location)) == (str(copy), "ignored", "main.tf:1")


@pytest.mark.parametrize("keys", [["k"], ["env:/w/k"], ["k", "env:/w/k"], []])
def test_an_s3_root_needs_a_state_in_only_one_workspace(estate, monkeypatch, keys):
    estate.vm("vm")
    with serving(s3(dict.fromkeys([*keys, "env:/w/other"], estate.save().read_bytes()))) as server:
        use_s3(monkeypatch, server.url)
        report = scan_repository(estate, {"main.tf": backend("s3", bucket="b", key="k", region="eu-west-3")})
    assert ({state.source for state in report.states}, report.complete) == (
        {f"s3://b/{key}" for key in keys},
        bool(keys),
    )
    assert all("/eu-west-3/" in request.headers["Authorization"] for request in server.requests)


@pytest.mark.parametrize("leftover", [{}, {"terraform.tfstate": ""}])
def test_with_no_source_the_root_in_the_current_folder_is_read(estate, store, driftd, monkeypatch, leftover):
    drifted(estate)
    store["prod/default.tfstate"] = estate.save().read_bytes()
    stored = initialised("gcs", bucket="b", prefix="prod")
    files = {"main.tf": backend("gcs") + resource(), ".terraform/terraform.tfstate": stored, "sub/main.tf": PROVIDER}
    monkeypatch.chdir(write(estate.folder / "root", files | leftover))
    run = driftd("scan", "--endpoint", estate.sim.url, "--format=json")
    assert (run.code, run.report["findings"][0]["source"]) == (1, "gs://b/prod/default.tfstate")


def test_a_remote_root_in_a_folder_of_states_is_a_gap_that_withholds_orphans(estate, store):
    estate.template("kept")
    estate.template("theirs", managed=False)
    write(
        estate.folder,
        {
            "local/main.tf": PROVIDER + resource("kept", kind="google_compute_instance_template"),
            "remote/main.tf": backend("gcs", bucket="b"),
        },
    )
    store["default.tfstate"] = estate.save("local/terraform.tfstate").read_bytes()
    report = estate.scan(estate.folder)
    assert (found(report), [gap.source for gap in report.gaps]) == ([], [str(estate.folder / "remote")])
    assert estate.scan(estate.folder, "gs://b").complete


@pytest.mark.parametrize("files", [{}, {"main.tf": resource()}, {"main.tf": PROVIDER}, {"main.tf": backend("gcs")}])
def test_a_repository_that_leads_to_no_state_is_never_clean(estate, driftd, files):
    run = driftd("scan", "--repo", write(estate.folder / "repo", files), "--endpoint", estate.sim.url, "--format=json")
    assert (run.code, [gap["reason"] for gap in run.report["gaps"]]) == (2, ["state-unreadable"])


def test_what_discover_prints_gives_the_same_findings_and_guards_with_no_checkout(estate, shop, store, driftd):
    for prefix, ignored in {"env": '[labels["env"]]', "env/nested": None}.items():
        estate.resources, estate.project = [], prefix.replace("/", "-")
        drifted(estate)
        drifted(estate, "far", module="module.far")
        store[f"{prefix}/w.tfstate"] = estate.save(lineage=prefix).read_bytes()
        text = backend("gcs", bucket="b", prefix=prefix) + resource("vm", ignored) + call("far", "acme/far/google")
        write(estate.folder / "repo", {f"{estate.project}/main.tf": text})
    found_out = driftd("discover", estate.folder / "repo")
    assert (found_out.code, found_out.err.count("is not installed")) == (0, 2)
    (config := estate.folder / "driftd.yaml").write_text(found_out.out)

    def outcome(*flags):
        report = driftd(
            "fix", *flags, "--disable=code-not-applied", "--endpoint", estate.sim.url, "--format=json"
        ).report
        return [(f["id"], f["status"], f["changes"]) for f in report["findings"]], [
            a["result"] for a in report["actions"]
        ]

    findings, actions = outcome("--config", config)
    assert (findings, actions) == outcome("--repo", estate.folder / "repo")
    assert ([status for _, status, _ in findings].count("ignored"), sorted(actions)) == (
        1,
        ["planned", "refused", "refused"],
    )


def test_discover_prints_no_secret_and_keeps_an_unlocated_root_a_gap(estate, driftd):
    stuck_pool(estate)
    stored = initialised("http", address="https://git.example.com/s?token=hush", username="u", password="hush")
    files = {
        "a/main.tf": "",
        "a/.terraform/terraform.tfstate": stored,
        "b/main.tf": backend("gcs", access_token="hush"),
    }
    run = driftd("discover", write(estate.folder, files), "--trust-host", "git.example.com")
    named, unlocated = (each["source"] for each in yaml.safe_load(run.out)["states"])
    assert (run.code, named, "hush" in run.out + run.err) == (2, "https://git.example.com/s", False)
    assert reasons(estate.scan(unlocated)) == ["state-unreadable"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"ignore_changes": "all"}, "at least one key"),
        ({"block": "a.b", "ignore_changes": "labels"}, "as a list of attributes"),
        ({"block": "a.b", "ignore_changes": ["labels[*]"]}, "write an attribute's path"),
        ({"block": "a.b", "ignore_changes": "all", "field": "x"}, "not both"),
    ],
)
def test_a_wrong_ignore_changes_rule_is_refused(estate, driftd, rule, cause):
    (config := estate.folder / "driftd.yaml").write_text(json.dumps({"ignore": [rule]}))
    run = driftd(*estate.arguments(), "--config", config)
    assert (run.code, cause in run.err) == (2, True)


@pytest.mark.parametrize("blank", [None, [], ""])
def test_a_blank_ignore_changes_ignores_nothing(estate, blank):
    drifted(estate)
    assert fields(estate.scan(ignore=[{"block": f"{VM}.vm", "ignore_changes": blank}])) == ["labels.env"]


def test_a_state_that_two_roots_lead_to_has_the_ignore_changes_of_both(estate, store):
    drifted(estate, env="dev", team="b")
    store["default.tfstate"] = estate.save().read_bytes()
    files = {
        f"{key}/main.tf": backend("gcs", bucket="b") + resource("vm", f"[labels.{key}]") for key in ("env", "team")
    }
    assert [finding.status for finding in scan_repository(estate, files).findings] == ["ignored"]


def test_a_pulled_state_belongs_to_the_unlocated_root_that_has_its_blocks(estate):
    drifted(estate)
    files = {"root/main.tf": backend("azurerm") + resource("vm", "all")}
    report = scan_repository(estate, files, states=[estate.save()], accept_gaps=[{"source": "*/root"}])
    assert ([finding.status for finding in report.findings], report.exit_code()) == (["ignored"], 0)


def test_a_command_first_selects_its_environments_backend(estate, store, monkeypatch):
    monkeypatch.chdir(estate.folder)
    del estate.world[estate.vm("vm")]
    store["prod/default.tfstate"] = estate.save().read_bytes()
    files = {
        "main.tf": backend("gcs", bucket="b") + resource("vm"),
        "prod.tfbackend": 'prefix = "prod"',
        "new.tfbackend": 'prefix = "new"',
    }
    write(estate.folder / "root", files)
    report = estate.scan("gs://b/prod/", repos=["root"])
    assert report.findings[0].commands[0] == (
        "terraform",
        "-chdir=root",
        "init",
        "-reconfigure",
        "-backend-config=prod.tfbackend",
    )
    assert report.gaps == ()
    assert (
        "gs://b/new/*.tfstate has no state yet, so there is nothing to compare. It is the state of root."
        in report.notes
    )


def test_a_flag_keeps_the_files_settings_for_its_repository_and_discover_passes_them_on(estate, driftd):
    settings = {
        "repos": [{"path": ".", "encryption": {"passphrase_from_env": "KEY"}}],
        "exclude_states": ["*/sandbox/*"],
    }
    write(estate.folder, {"main.tf": backend("gcs", bucket="b"), "driftd.yaml": settings})
    printed = yaml.safe_load(driftd("discover", estate.folder, "--config", estate.folder / "driftd.yaml").out)
    assert (printed["states"][0]["encryption"], printed["exclude_states"]) == (
        {"passphrase_from_env": "KEY"},
        ["*/sandbox/*"],
    )
