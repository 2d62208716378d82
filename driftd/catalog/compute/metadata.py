"""The metadata of VMs, templates and projects, and the login keys in it. Values are kept only as digests."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec

from driftd.catalog import values
from driftd.catalog.overrides import Override
from driftd.catalog.tree import UNKNOWN, Document
from driftd.model.refs import Ref

STARTUP_SCRIPT = "startup-script"
SSH_LOGINS = ("ssh-keys", "sshKeys")
LOGINS = (*SSH_LOGINS, "windows-keys")
"""Logging in, or resetting a password, adds a line to the metadata under these keys."""
_KEY_DETAILS = re.compile(r"(?:\S+(?: \S+)? google-ssh )?(\{.*)")
"""The guest agent reads an expiry only from JSON that follows an SSH key directly, or is a Windows key's whole line."""
_LONGEST_LOGIN = timedelta(days=1)


def metadata(items: list[Any]) -> dict[str, Any]:
    """Turn the API's key and value pairs into a map. Values can be secret, so keep only what is needed."""
    return {item.get("key", ""): item.get("value") for item in items}


def lasting_keys(text: str) -> list[str]:
    """Return the keys under one of LOGINS, without those that expire within a day, as the console's do."""
    keys = ((key, _KEY_DETAILS.fullmatch(key)) for line in text.splitlines() if (key := line.strip()))
    return sorted(key for key, details in keys if not (details and _expires_soon(details[1])))


@lru_cache(maxsize=16384)
def _expires_soon(details: str) -> bool:
    """The first answer is kept, so that a state and a reply that were read on different days still agree on a key."""
    try:
        return datetime.fromisoformat(msgspec.json.decode(details)["expireOn"]) <= datetime.now(UTC) + _LONGEST_LOGIN
    except (ValueError, KeyError, TypeError, RecursionError):
        return False


def read_ssh_keys(items: list[Any], _: Ref) -> frozenset[tuple[str, str, str]]:
    """Each line is one key. Only the user and a digest are kept, in case a private key was pasted there."""
    values = metadata(items)
    return frozenset(
        (name, user, hashlib.sha256(key.encode()).hexdigest())
        for name in LOGINS
        if values.get(name)
        for key in lasting_keys(values[name])
        if (user := _ssh_user(key) if name in SSH_LOGINS else _windows_user(key))
    )


def _ssh_user(key: str) -> str | None:
    match = re.match(r"([\w.@-]{1,64}):(?:.*\s)?(?:ssh|ecdsa|sk)-", key)
    return match[1] if match else None


def _windows_user(key: str) -> str | None:
    """A Windows key is a JSON object. One whose user has no plain name still counts."""
    if not key.startswith("{"):
        return None
    match = re.search(r'"userName"\s*:\s*"([\w.@ -]{1,64})"', key)
    return match[1] if match else "(unnamed)"


def _declared_metadata(attributes: Document, _: Ref) -> Any:
    if "metadata" not in attributes:
        return UNKNOWN
    # Logging in from the console adds keys, so they are Terraform's business only where it sets them itself.
    declared = dict.fromkeys(LOGINS, UNKNOWN) | (attributes["metadata"] or {})
    return declared | {STARTUP_SCRIPT: UNKNOWN} if attributes.get("metadata_startup_script") else declared


def live_metadata(body: Document, _: Ref) -> dict[str, Any]:
    machine = body.get("properties") or body
    return metadata((machine.get("metadata") or machine.get("commonInstanceMetadata") or {}).get("items") or [])


def _as_metadata(raw: Any, owner: Ref) -> dict[str, Any]:
    raw = raw | {name: "\n".join(lasting_keys(raw[name])) for name in LOGINS if isinstance(raw.get(name), str)}
    return {key: value if value is UNKNOWN else values.as_digest(value, owner) for key, value in raw.items() if value}


METADATA = Override(whole=_as_metadata, secret=True, in_state=_declared_metadata, in_api=live_metadata)
