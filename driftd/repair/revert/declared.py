"""Read a state again for the raw attributes of the objects to be reverted, since a scan keeps only reduced values."""

from collections.abc import Iterable
from typing import Any

from driftd.catalog.tree import Document
from driftd.config.schema import Config
from driftd.engine.states import Input
from driftd.model.errors import UnreadableError
from driftd.model.resources import Claim
from driftd.runtime.deadline import Deadline
from driftd.terraform.backends.decryption import decrypt
from driftd.terraform.state.document import raw_attributes


class DeclaredValues:
    """Reads each state at most once, and keeps the attributes of only these claims."""

    def __init__(self, config: Config, items: Iterable[Input], claims: Iterable[Claim], deadline: Deadline) -> None:
        self._config, self._deadline = config, deadline
        self._items = {item.name: item for item in items if item.state}
        self._claims = [each for claim in claims for each in claim.joined or (claim,)]
        self._read: dict[str, dict[str, Document]] = {}

    def of(self, claim: Claim) -> Document:
        """Return a claim's attributes, or raise UnreadableError. Where joined claims differ, the later one counts."""
        merged: dict[str, Any] = {}
        for each in claim.joined or (claim,):
            if each.source not in self._read:
                self._read[each.source] = self._load(self._items[each.source])
            merged |= self._read[each.source][each.address]
        return merged

    def _load(self, item: Input) -> dict[str, Document]:
        assert item.source is not None
        assert item.version is not None
        addresses = {claim.address for claim in self._claims if claim.source == item.name}
        try:
            with self._deadline.applied():
                data = item.source.read(self._config.max_state_size)
                if item.source.version().id != item.version.id:
                    raise UnreadableError("has changed since the scan. Scan again.")
                decrypted = decrypt(data, item.encryption, self._config.compute) if item.encryption else None
            found = raw_attributes(data if decrypted is None else decrypted, addresses)
            if found.keys() != addresses:
                raise UnreadableError("has changed since the scan. Scan again.")
        except UnreadableError as error:
            raise UnreadableError(f"{item.name} {error}") from None
        return found
