"""Repairs and the journal, for a terminal or a pipe."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from rich.text import Text

from driftd.model.actions import Action
from driftd.model.changes import Change
from driftd.model.text import count
from driftd.report import summary
from driftd.report.groups import FEWEST, VARIES
from driftd.report.layout import PIPE, Layout


def repair_lines(actions: Sequence[Action], layout: Layout, *, details: bool) -> Iterator[Text]:
    """Lay out repairs that have one result. Without ``details``, those of a mass edit share one block."""
    alike: dict[Hashable, list[Action]] = defaultdict(list)
    for action in actions:
        alike[action.id if details else _group_key(action)].append(action)
    for same in sorted(alike.values(), key=len):
        if len(same) >= FEWEST:
            yield from _several(same, layout)
        else:
            yield from (line for action in same for line in _one(action, layout))


def journal_lines(entries: Sequence[Action], layout: Layout = PIPE) -> Iterator[Text]:
    for entry in entries:
        yield from _one(entry, layout, f"{entry.result}, {entry.time:%Y-%m-%d %H:%M:%S %Z}")


def _one(action: Action, layout: Layout, status: str = "") -> Iterator[Text]:
    yield layout.title(action.action, f"action ID {action.id}")
    yield from layout.wrapped(action.message, "  ")
    facts = {"result": status, "guard": action.guard, "resource": action.resource, "finding": action.finding_id}
    for label, value in facts.items():
        yield from layout.name_row(label, value) if value else ()
    for field, sides in _effects(action):
        yield from layout.change(field, sides)
    yield Text()


def _several(actions: Sequence[Action], layout: Layout) -> Iterator[Text]:
    """Show what the repairs share, then a line for each with its IDs and any value that only it writes."""
    first, effects = actions[0], [_effects(action) for action in actions]
    varying = [at for at, effect in enumerate(effects[0]) if any(own[at] != effect for own in effects)]
    yield layout.title(first.action, count(len(actions), "resource"))
    yield from layout.wrapped(_general_message(first), "  ")
    yield from layout.name_row("guard", first.guard) if first.guard else ()
    for at, (field, sides) in enumerate(effects[0]):
        yield from layout.change(field, sides | {"after": VARIES} if at in varying else sides)
    yield from layout.row("actions", "Each line has the action's ID, the resource and the finding's ID.")
    for action, own in zip(actions, effects, strict=True):
        values = (f"{own[at][0]} after: {own[at][1]['after']}" for at in varying)
        yield from layout.entry(action.id, [action.resource, action.finding_id, *values])
    yield Text()


def _effects(action: Action) -> list[tuple[str, dict[str, str]]]:
    return [
        (field if ref == action.resource else f"{field} of {ref.name}", summary.effect(Change(field, old, new), ref))
        for ref, field, old, new in action.effects
    ]


def _general_message(action: Action) -> str:
    """Return the message with ``ID`` for the finding's ID, which a refusal may quote in a command."""
    return action.message.replace(action.finding_id, "ID")


def _group_key(action: Action) -> Hashable:
    """Return what the repairs of a mass edit share, which is all but the values that they put back."""
    effects = tuple((field, sides.get("before") or tuple(sides.items())) for field, sides in _effects(action))
    return action.action, action.guard, _general_message(action), effects
