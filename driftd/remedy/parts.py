"""How each kind of step reads its fact from a resource's body, and how it writes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from driftd.catalog import kind_of
from driftd.gce.writes import Body, Writer
from driftd.model.actions import PRESENT, Part, Step
from driftd.model.refs import Ref
from driftd.model.resources import Resource


@dataclass(frozen=True)
class Batch:
    """Steps that one call can make, and their resource as it was just read."""

    steps: tuple[Step, ...]
    body: Body | None

    @property
    def subject(self) -> Ref:
        return self.steps[0].subject

    @property
    def live(self) -> Resource | None:
        return None if self.body is None else kind_of(self.subject).from_api(self.subject, self.body)

    def values(self) -> dict[Step, str | None]:
        live = self.live
        return {step: _READERS[step.part](live, step.key) if live else None for step in self.steps}

    @property
    def outstanding(self) -> list[Step]:
        return [step for step, value in self.values().items() if value != step.after]

    @property
    def is_another_resource(self) -> bool:
        """Whether it was deleted or created again. For a template, that is the very fact at issue."""
        step, live = self.steps[0], self.live
        if live is None:
            return step.part is not Part.TEMPLATE
        return step.subject_id not in (None, live.numeric_id)

    @property
    def is_disturbed(self) -> bool:
        return self.is_another_resource or any(v not in (s.before, s.after) for s, v in self.values().items())

    def write(self, writer: Writer, backup: Body | None) -> None:
        """Make the outstanding steps. All else that the resource has goes back as it was read."""
        steps, body, live = self.outstanding, self.body or {}, self.live or Resource(self.subject)
        wanted = {step.key: step.after for step in steps}
        match steps[0].part:
            case Part.LABEL:
                labels = {key: value for key, value in {**(live.labels or {}), **wanted}.items() if value is not None}
                writer.set_labels(self.subject, labels, body.get("labelFingerprint"))
            case Part.ATTACHMENT:
                pools = {**{str(pool): PRESENT for pool in live.pools or ()}, **wanted}
                writer.set_pools(self.subject, sorted(key for key in pools if pools[key]), body.get("fingerprint"))
            case Part.MEMBER:
                writer.move_members(self.subject, wanted, add=steps[0].after is not None)
            case Part.TEMPLATE if steps[0].after is None:
                writer.delete_template(self.subject, steps[0].key)
            case Part.TEMPLATE:
                assert backup is not None
                writer.insert_template(self.subject, backup)


_READERS: dict[Part, Callable[[Resource, str], str | None]] = {
    Part.LABEL: lambda live, key: (live.labels or {}).get(key),
    Part.ATTACHMENT: lambda live, pool: PRESENT if pool in (live.pools or ()) else None,
    Part.MEMBER: lambda live, vm: PRESENT if vm in live.members else None,
    Part.TEMPLATE: lambda *_: PRESENT,
}


def grouped(steps: Sequence[Step]) -> list[tuple[Step, ...]]:
    return [tuple(group) for _, group in groupby(steps, key=lambda step: (step.part, step.subject))]


def read(writer: Writer, steps: tuple[Step, ...]) -> Batch:
    return Batch(steps, writer.fetch(steps[0].subject))


def read_all(writer: Writer, steps: Sequence[Step]) -> list[Batch]:
    return [read(writer, group) for group in grouped(steps)]
