"""Cloud KMS's key rings and keys. A destroy leaves both in place, and destroys only a key's versions."""

from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import DURATION, FILLED_IN, default
from driftd.catalog.rest.meaning import Meaning

QUOTA = 300

MEANINGS = {
    "keyRings": Meaning(
        console="security/kms/keyring/manage/{location}/{name}/key",
        grant_command=GrantCommand("kms keyrings", flags="--location={location}"),
        outlives_destroy=lambda _: True,
    ),
    "cryptoKeys": Meaning(
        noun="KMS key",
        console="security/kms/key/manage/{location}/{key_ring}/{name}",
        grant_command=GrantCommand("kms keys", flags="--location={location} --keyring={key_ring}"),
        overrides={
            "rotation_period destroy_scheduled_duration": DURATION,
            "destroy_scheduled_duration": FILLED_IN,
            "version_template.protection_level": default("SOFTWARE"),
        },
        outlives_destroy=lambda _: True,
    ),
}
