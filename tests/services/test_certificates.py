"""What Certificate Manager's module adds to its generated records."""

from tests.services.cases import Case, found, scan_cases
from tests.services.worlds import NUMBER

CERTIFICATES = "//certificatemanager.googleapis.com/projects/shop/locations/global/certificates"
KEY = "hunter2-key"


def pem(text):
    return f"-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n"


UPLOADED = {"self_managed": [{"pem_certificate": pem("AAAA\nBBBB"), "pem_private_key": KEY}]}
CHANGED = ["self_managed.pem_certificate"]
CASES = {
    "rewrapped": Case(UPLOADED, {"pemCertificate": pem("AAAABBBB") + pem("ROOT")}),
    "swapped": Case(UPLOADED, {"pemCertificate": pem("CCCC")}, CHANGED),
    "older-name": Case({"self_managed": [{"certificate_pem": pem("AAAA")}]}, {"pemCertificate": pem("CCCC")}, CHANGED),
    "renewed": Case({"self_managed": [], "scope": "DEFAULT"}, {"pemCertificate": pem("CCCC")}),
    "by-number": Case(
        {"managed": [{"dns_authorizations": ["projects/shop/locations/global/dnsAuthorizations/www"]}]},
        {"managed": {"dnsAuthorizations": [f"projects/{NUMBER}/locations/global/dnsAuthorizations/www"]}},
    ),
}


def test_a_swapped_certificate_is_drift_and_a_renewed_one_is_not(tmp_path):
    report = scan_cases(tmp_path, "google_certificate_manager_certificate", CERTIFICATES, CASES)

    assert {name: found(report, name) for name in CASES} == {name: case.expected for name, case in CASES.items()}
    assert KEY not in repr(report.findings)
    assert "CCCC" not in repr(report.findings)
