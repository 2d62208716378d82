"""Cloud KMS's key rings and keys. A destroy leaves both in place, and destroys only a key's versions."""

from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import DURATION, FILLED_IN, Override, default
from driftd.catalog.rest.meaning import Caution, Meaning
from driftd.catalog.tree import UNKNOWN, Document, pick
from driftd.model.changes import Change
from driftd.model.refs import Ref

QUOTA = 300


def _was_enabled(key: Document, _: Ref) -> object:
    """Only the loss of a working primary version counts. A rotation makes another version primary, and enabled."""
    return "ENABLED" if "ENABLED" in pick(key, "primary.state") else UNKNOWN


def _caution(change: Change) -> Caution | None:
    if change.field != "primary_state":
        return None
    return Caution(
        "What this version encrypted cannot be read, and is lost once it is destroyed. An apply does not restore it.",
        "Restore the primary version if its destruction is scheduled, and enable it, with `gcloud kms keys versions`.",
        "If the version is no longer needed, make another one primary.",
    )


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
            "primary_state": Override(type="text", api="primary.state", in_state=_was_enabled),
        },
        caution=_caution,
        outlives_destroy=lambda _: True,
    ),
}
