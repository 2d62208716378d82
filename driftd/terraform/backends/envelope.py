"""Read the JSON around a state that OpenTofu encrypted. It is not authenticated, so no message quotes it."""

import json
from dataclasses import dataclass
from typing import Annotated

import msgspec

from driftd.model.errors import UnreadableError

KEY_LENGTHS = (16, 24, 32)
NONCE_BYTES = 12
PIPE_IT = "`tofu show -json | driftd scan --state -`"

_TAG_BYTES = 16
_MOST_ITERATIONS = 10_000_000
"""This limits the sum over a state's key providers. That many take seconds, and no deadline can stop them."""
_MOST_PROVIDERS = 8
_OTHER_PROVIDERS = ("aws_kms", "azure_vault", "external", "openbao")
_ABSENT = msgspec.Raw()
_DAMAGED = "is encrypted by OpenTofu, but its envelope is damaged. Restore it from a backup."

_Short = Annotated[bytes, msgspec.Meta(min_length=1, max_length=8192)]


class Pbkdf2(msgspec.Struct, frozen=True):
    """The parameters that derive the key from a passphrase."""

    salt: _Short
    iterations: Annotated[int, msgspec.Meta(ge=1)]
    hash_function: str
    key_length: int


class WrappedKey(msgspec.Struct, frozen=True):
    """The key, as Cloud KMS encrypted it."""

    ciphertext: _Short


@dataclass(frozen=True, slots=True)
class Envelope:
    providers: tuple[Pbkdf2 | WrappedKey, ...]
    """There is at least one provider. The envelope does not say which of them gave the key."""
    data: bytes
    """The nonce, the ciphertext and the tag."""


class _Outline(msgspec.Struct):
    encryption_version: msgspec.Raw = _ABSENT
    meta: msgspec.Raw = _ABSENT
    encrypted_data: msgspec.Raw = _ABSENT


def read_envelope(document: bytes) -> Envelope | None:
    """Return the envelope, or ``None`` for any other document, well-formed or not. Raises UnreadableError."""
    try:
        outline = msgspec.json.decode(document.decode(json.detect_encoding(document)), type=_Outline)
    except (ValueError, RecursionError):
        return None
    if not (outline.encrypted_data or outline.encryption_version):
        return None
    try:
        if msgspec.json.decode(outline.encryption_version, type=str) != "v0":
            raise UnreadableError(f"has an encryption version other than v0. Upgrade driftd, or run {PIPE_IT}.")
        providers = _usable_providers(msgspec.json.decode(outline.meta, type=dict[str, bytes] | None) or {})
        data = msgspec.json.decode(outline.encrypted_data, type=bytes)
    except (ValueError, RecursionError):
        raise UnreadableError(_DAMAGED) from None
    if len(data) < NONCE_BYTES + _TAG_BYTES:
        raise UnreadableError(_DAMAGED)
    return Envelope(providers, data)


def _usable_providers(meta: dict[str, bytes]) -> tuple[Pbkdf2 | WrappedKey, ...]:
    """Return the providers that driftd supports. Another is skipped, since it need not have given the key."""
    if len(meta) > _MOST_PROVIDERS:
        raise UnreadableError(
            f"names {len(meta):,} key providers, and driftd tries at most {_MOST_PROVIDERS}. "
            f"If you trust it, run {PIPE_IT}."
        )
    providers, refusals = [], []
    for name, fields in meta.items():
        try:
            providers.append(_provider(name, fields))
        except UnreadableError as refusal:
            refusals.append(refusal)
    if not providers:
        raise refusals[0] if refusals else _unsupported()
    if sum(each.iterations for each in providers if isinstance(each, Pbkdf2)) > _MOST_ITERATIONS:
        raise UnreadableError(
            f"asks for more PBKDF2 iterations than the {_MOST_ITERATIONS:,} that driftd does. "
            f"Lower the key provider's `iterations`, or if you trust the state, run {PIPE_IT}."
        )
    return tuple(providers)


def _provider(name: str, fields: bytes) -> Pbkdf2 | WrappedKey:
    """Recognise a provider by its fields, since an alias replaces the name ``key_provider.TYPE.NAME``."""
    for other in _OTHER_PROVIDERS:
        if name.startswith(f"key_provider.{other}."):
            raise _unsupported(f"the `{other}` key provider")
    present = msgspec.json.decode(fields, type=dict[str, msgspec.Raw] | None) or {}
    if "salt" in present:
        return _checked(msgspec.json.decode(fields, type=Pbkdf2))
    if "ciphertext" not in present:
        raise _unsupported()
    wrapped = msgspec.json.decode(fields, type=WrappedKey)
    # OpenBao's field has the same name.
    if wrapped.ciphertext.startswith(b"vault:"):
        raise _unsupported("the `openbao` key provider")
    return wrapped


def _checked(parameters: Pbkdf2) -> Pbkdf2:
    if parameters.key_length not in KEY_LENGTHS:
        raise UnreadableError("asks for a key length other than AES's 16, 24 or 32 bytes. Restore it from a backup.")
    if parameters.hash_function not in ("sha256", "sha512"):
        raise _unsupported("a PBKDF2 hash other than sha256 and sha512")
    return parameters


def _unsupported(what: str = "an unknown key provider or method") -> UnreadableError:
    return UnreadableError(f"is encrypted with {what}. driftd reads `pbkdf2` and `gcp_kms`; otherwise run {PIPE_IT}.")
