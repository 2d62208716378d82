"""Situations in which other tools raised false alarms. The right answers are model-labelled."""

from tests.estate import API, ZONE, found, labelled, reasons


def assert_silent(report):
    assert (report.findings, report.gaps) == ((), ())
    assert report.exit_code() == 0


def test_a_pool_with_no_configured_instances_may_hold_its_migs_vms(estate):
    estate.group("web", estate.template("t"), pools=[estate.pool("lb")], size=2)
    assert_silent(estate.scan())


def test_a_deposed_template_that_an_outside_mig_uses_is_no_orphan(estate):
    new, old = estate.template("new"), estate.template("old", managed=False)
    estate.resources[0]["instances"].append({"deposed": "0a1b2c3d", "attributes": {"self_link": API + old}})
    outsider = estate.group("canary", old, managed=False)
    [finding] = estate.scan().findings
    assert (finding.check, finding.resource, finding.related) == ("template-deposed", old, (outsider,))
    assert "MIG canary" in finding.message
    assert f"--template={new}" in finding.commands[0]


def test_a_template_used_only_by_an_instance_from_template(estate):
    vm = estate.live(ZONE, "instances", "vm")
    estate.declare("instance_from_template", vm, source_instance_template=API + estate.template("t"))
    assert_silent(estate.scan())


def test_terraform_labels_may_be_empty_while_labels_is_not(estate):
    estate.attributes(estate.vm("vm", a="1"))["terraform_labels"] = {}
    assert_silent(estate.scan())


def test_a_vm_need_not_have_its_templates_labels(estate):
    template = estate.of_type("google_compute_instance_template", env="prod")
    vm = estate.live(ZONE, "instances", "vm")
    estate.declare("instance_from_template", vm, source_instance_template=API + template, **labelled())
    assert_silent(estate.scan())


def test_beta_links_equal_v1_links(estate):
    estate.group("web", estate.template("t"), pools=[estate.pool("lb")], size=1)
    state = estate.save()
    state.write_text(state.read_text().replace("/compute/v1/", "/compute/beta/"))
    assert_silent(estate.scan(state))


def test_an_image_shorthand_equals_the_family_link(estate):
    template = estate.template("t", image="projects/debian-cloud/global/images/family/debian-9")
    estate.attributes(template)["disk"] = [{"source_image": "debian-cloud/debian-9"}]
    estate.project = "debian-cloud"
    estate.live("global", "images", "debian-9-v1", family="debian-9")
    assert_silent(estate.scan())


def test_what_gke_and_kubernetes_make_is_left_alone(estate):
    cluster = {"attributes": {"project": "acme", "name": "main"}}
    estate.resources.append(
        {"mode": "managed", "type": "google_container_cluster", "name": "c", "instances": [cluster]}
    )
    pool = estate.pool("lb", managed=False, description='{"kubernetes.io/service-name":"default/web"}')
    estate.template("gke-main-pool-old", managed=False)
    template = estate.template("gke-main-pool-new", managed=False)
    group = estate.group("gke-main-pool-grp", template, pools=[pool], size=2, managed=False)
    estate.world[group]["targetPools"] = []
    assert_silent(estate.scan())
    assert_silent(estate.scan(projects=["acme"]))
    assert estate.asked("instanceTemplates")


def test_unknown_and_absent_attributes_are_counted_not_errors(estate):
    vm = estate.live(ZONE, "instances", "vm", labels={"a": "1"}, futureField={"x": 1})
    estate.declare("instance", vm, future_block=[{"x": None}], future_flag=True)
    report = estate.scan()
    assert_silent(report)
    assert report.coverage.attributes_not_compared == {"google_compute_instance": 2}


def test_an_unreadable_state_withholds_orphans_but_not_the_rest(estate):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {}
    estate.template("mine")
    estate.template("theirs", managed=False)
    broken = estate.folder / "broken.tfstate"
    broken.write_text("{")
    report = estate.scan(estate.save(), broken)
    assert (found(report), reasons(report)) == ([("label-drift", "vm")], ["state-unreadable"])
    assert (report.gaps[0].source, report.exit_code()) == (str(broken), 2)
