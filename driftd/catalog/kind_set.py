"""A set of kinds, such as one service's, indexed for look-up."""

from collections.abc import Iterable
from dataclasses import replace

from driftd.catalog.entry import Kind
from driftd.catalog.index import INDEX


class KindSet:
    def __init__(self, kinds: Iterable[Kind]) -> None:
        """Link each kind of part to the parent that the generated index names. Parts come last in ``by_name``."""
        self.by_name = {kind.name: kind for kind in sorted(kinds, key=lambda kind: (bool(kind.part), kind.name))}
        for name, kind in self.by_name.items():
            if kind.part and not kind.parent:
                self.by_name[name] = replace(kind, parent=self.by_name[str(INDEX[name].parent)])
        self.by_place = {
            (scope.type, whole.collection, kind.collection if kind.parent else ""): kind
            for kind in self.by_name.values()
            for whole in [kind.parent or kind]
            for scope in whole.scopes
        }
        """The keys are values of ``Ref.place``."""
