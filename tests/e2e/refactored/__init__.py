"""The case "broad" as this folder rewrites it, and edits to its locals, module inputs and blocks."""

import shutil
from pathlib import Path

from tests.e2e.oracle import WHOLE

FIREWALL, VM = "module.web_firewall.google_compute_firewall.this", "module.db.google_compute_instance.this"
DISK, SUBNET = "google_compute_disk.data", "google_compute_subnetwork.tier"
GROUP = "google_compute_region_instance_group_manager.web"

# Each has the old text, the new text, and one block and attribute that it changes.
EDITS = [
    ('env       = "prod"', 'env = "test"', DISK, "labels"),
    ('db = "10.0.16.0/20"', 'db = "10.0.16.0/19"', SUBNET, "ip_cidr_range"),
    ("web = 8", "web = 7", SUBNET, "secondary_ip_range"),
    ('"130.211.0.0/22", ', "", FIREWALL, "source_ranges"),
    ('web_tag   = "web"', 'web_tag = "www"', FIREWALL, "target_tags"),
    ("disks     = 2", "disks = 3", DISK, WHOLE),
    ("disk_size = 25", "disk_size = 30", DISK, "size"),
    ("is_fast   = true", "is_fast = false", DISK, "type"),
    ('path = "healthz"', 'path = "readyz"', "google_compute_health_check.http", "http_health_check"),
    ("minutes   = 2", "minutes = 3", GROUP, "auto_healing_policies"),
    ('["jobs", "api"]', '["api"]', "module.app.google_compute_autoscaler.this", WHOLE),
    ("[80, 443,", "[443,", FIREWALL, "allow"),
    ('name    = "web"', 'name = "web"\n  priority = 900', FIREWALL, "priority"),
    ("sources = local.probers", "sources = local.probers\n  logged = true", FIREWALL, "log_config"),
    ('"n2-standard-2"', '"n2-standard-4"', VM, "machine_type"),
    ('tags         = ["db"]', "tags = []", VM, "tags"),
    ('role = "db"', 'role = "sql"', VM, "labels"),
    ('{ name = "db" }', '{ name = "sql" }', VM, "service_account"),
    ("count        = 2", "count = 2\n  os_login = false", VM, "metadata"),
    ('name         = "db-${count.index}"', 'name = "db-${count.index}"\n  protected = true', VM, "deletion_protection"),
]


def assert_refactoring_is_followed(terraform):
    """Start from the applied case. The rewrite must raise nothing, and the edits to it must be found."""
    shutil.copytree(Path(__file__).parent, terraform.folder, dirs_exist_ok=True)
    terraform.environment["TF_VAR_asn"] = "64514"
    terraform.run("get")
    terraform.state_rm("google_compute_target_pool.web")
    assert not (planned := terraform.planned()), planned
    assert not (reported := terraform.reported()), reported

    for old, new, *_ in EDITS:
        terraform.edit(old, new)
    verdict = terraform.judge(edit[2:] for edit in EDITS)
    assert len(verdict.found | verdict.missed) == len(EDITS)
    verdict.check(at_least=len(EDITS))
