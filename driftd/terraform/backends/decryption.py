"""Decrypt a state that OpenTofu encrypted with ``aes_gcm``. Keys and plain text stay in memory."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache

from driftd.config.schema import Compute
from driftd.config.sources import Encryption
from driftd.model.errors import UnreadableError
from driftd.runtime.workers import DECODE_LOCK
from driftd.terraform.backends.envelope import NONCE_BYTES, Pbkdf2, WrappedKey, read_envelope


def decrypt(document: bytes, settings: Encryption, compute: Compute) -> bytes | None:
    """Return the plain text, or ``None`` if the document is not encrypted. Raises UnreadableError."""
    with DECODE_LOCK:
        envelope = read_envelope(document)
    if envelope is None:
        return None
    failures = []
    # The failure of a provider that has settings says more than that another has none.
    for provider in sorted(envelope.providers, key=lambda each: not _has_settings(each, settings)):
        try:
            return _open(envelope.data, provider, settings, compute)
        except UnreadableError as failure:
            failures.append(failure)
    raise failures[0]


def _has_settings(provider: Pbkdf2 | WrappedKey, settings: Encryption) -> bool:
    return bool(settings.passphrase_from_env if isinstance(provider, Pbkdf2) else settings.kms_key)


def _open(data: bytes, provider: Pbkdf2 | WrappedKey, settings: Encryption, compute: Compute) -> bytes:
    # Imported here, so that only an encrypted state waits for the library.
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    keys: Iterable[bytes]
    if isinstance(provider, Pbkdf2):
        keys = (_derive(passphrase, provider) for passphrase in _passphrases(settings.passphrase_from_env))
        wrong = f"the passphrase in {_shown(settings.passphrase_from_env)}. Check that and encryption.aad"
    else:
        keys = [_unwrap(provider, settings, compute)]
        wrong = "the key that Cloud KMS gave. Check encryption.aad"
    for key in keys:
        try:
            return AESGCM(key).decrypt(data[:NONCE_BYTES], memoryview(data)[NONCE_BYTES:], bytes(settings.aad))
        except InvalidTag:
            continue
    raise UnreadableError(f"cannot be decrypted with {wrong}. Otherwise the state is damaged.")


def _passphrases(variable: str | None) -> Iterator[bytes]:
    if variable is None:
        raise UnreadableError("is encrypted with a passphrase. Name its variable in encryption.passphrase_from_env.")
    if not (passphrase := os.fsencode(os.environ.get(variable, ""))):
        raise UnreadableError(f"is encrypted, and {_shown(variable)} is unset or empty. Set it to the passphrase.")
    yield passphrase
    # A value from a mounted Secret often ends in a line break, which OpenTofu may or may not have been given too.
    if passphrase.endswith(b"\n"):
        yield passphrase.rstrip(b"\r\n")


def _shown(variable: str | None) -> str:
    """Name the variable for a message, unless it is not in upper case: it may then be the passphrase itself."""
    return variable if variable and variable.isupper() else "the variable that encryption.passphrase_from_env names"


@lru_cache(maxsize=4096)
def _derive(passphrase: bytes, parameters: Pbkdf2) -> bytes:
    """Derive the key. A wrong passphrase is cached too, since the daemon tries it at every scan."""
    return hashlib.pbkdf2_hmac(
        parameters.hash_function, passphrase, parameters.salt, parameters.iterations, parameters.key_length
    )


def _unwrap(wrapped: WrappedKey, settings: Encryption, compute: Compute) -> bytes:
    if settings.kms_key is None:
        raise UnreadableError("is encrypted with a Cloud KMS key. Name that in encryption.kms_key.")
    # Imported here, so that a passphrase does not wait for Google's libraries.
    from driftd.terraform.backends.kms import unwrap

    return unwrap(wrapped.ciphertext, settings, compute)
