"""Certificate Manager's certificates, maps and their entries, DNS authorizations and issuance configs."""

import re
from typing import Any

from driftd.catalog import values
from driftd.catalog.overrides import DURATION, FILLED_IN, Override, default
from driftd.catalog.rest.meaning import Meaning
from driftd.catalog.tree import UNKNOWN, Document, LeftOut
from driftd.model.refs import Ref

QUOTA = 300

_PAGE = "security/ccm/list/certificates"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]+)-----END")


def _as_leaf(raw: Any, owner: Ref) -> Any:
    """Return a digest of a chain's first certificate, however its lines are wrapped."""
    match = _CERTIFICATE.search(values.as_text(raw, owner))
    return values.as_digest("".join(match[1].split()), owner) if match else UNKNOWN


def _uploaded(block: Document, _: Ref) -> Any:
    """Google renews a managed certificate, so only one that state uploaded is compared. It has two attribute names."""
    return block.get("pem_certificate") or block.get("certificate_pem") or UNKNOWN


MEANINGS = {
    "certificates": Meaning(
        console=_PAGE,
        overrides={
            "scope": default("DEFAULT"),
            "self_managed": Override(api="", filled_in=True),
            "self_managed.pem_certificate": Override(
                api="pemCertificate",
                in_state=_uploaded,
                in_api=lambda certificate, _: certificate.get("pemCertificate") or UNKNOWN,
                convert=_as_leaf,
                secret=True,
            ),
            "self_managed.certificate_pem": LeftOut("Compared as `pem_certificate`"),
            "self_managed.*private_key*": LeftOut("The API never gives a private key back"),
        },
    ),
    "certificateMaps": Meaning(console=_PAGE),
    "certificateMapEntries": Meaning(console=_PAGE),
    "certificateIssuanceConfigs": Meaning(console=_PAGE, overrides={"lifetime": DURATION}),
    "dnsAuthorizations": Meaning(noun="DNS authorization", console=_PAGE, overrides={"type": FILLED_IN}),
}
