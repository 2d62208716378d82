"""Encrypt a state as OpenTofu does, and stand in for Cloud KMS. tests/e2e/test_encryption.py has the real OpenTofu."""

import base64
import hashlib
import json
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.terraform.backends.servers import Reply

PASSPHRASE = "hunter2 größe hunter2 hunter2"
KEY_NAME = "projects/acme/locations/global/keyRings/tofu/cryptoKeys/state"
KMS_KEY = b"hunter2-" * 4
WRAPPED = b"\x0a\x24 wrapped by KMS"


def encoded(value):
    return base64.b64encode(value if isinstance(value, bytes) else json.dumps(value).encode()).decode()


def pbkdf2(**fields):
    return {"salt": encoded(os.urandom(32)), "iterations": 10, "hash_function": "sha512", "key_length": 32} | fields


def derived(recipe, passphrase=PASSPHRASE):
    salt = base64.b64decode(recipe["salt"])
    return hashlib.pbkdf2_hmac(
        recipe["hash_function"], passphrase.encode(), salt, recipe["iterations"], recipe["key_length"]
    )


def encrypt(path, key, providers, aad=b""):
    nonce = os.urandom(12)
    envelope = {
        "serial": 1,
        "lineage": "main",
        "meta": {name: encoded(fields) for name, fields in providers.items()},
        "encrypted_data": encoded(nonce + AESGCM(key).encrypt(nonce, path.read_bytes(), aad)),
        "encryption_version": "v0",
    }
    path.write_text(json.dumps(envelope))
    return path


def with_passphrase(path, name="key_provider.pbkdf2.main", aad=b"", **fields):
    recipe = pbkdf2(**fields)
    return encrypt(path, derived(recipe), {name: recipe}, aad)


def with_kms(path, name="key_provider.gcp_kms.main", aad=b""):
    return encrypt(path, KMS_KEY, {name: {"ciphertext": encoded(WRAPPED)}}, aad)


def kms(request):
    asked = request.method, request.path, json.loads(request.body)
    if asked != ("POST", f"/v1/{KEY_NAME}:decrypt", {"ciphertext": encoded(WRAPPED)}):
        return Reply({"error": {"message": "Decryption failed", "status": "INVALID_ARGUMENT"}}, 400)
    return Reply({"plaintext": encoded(KMS_KEY), "usedPrimary": True})


def problem(report):
    """The text of the one gap. Every secret here is spelt with ``hunter2``, and none may show."""
    [gap] = report.gaps
    assert (gap.reason, report.findings) == ("state-unreadable", ())
    assert "hunter2" not in gap.message
    return gap.message
