"""The cloud's answers between scheduled scans, and how a partial scan has some of them read again."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from math import ceil

from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.registry import KINDS, read_for
from driftd.model.reads import Answer, Get, ListAll, Read
from driftd.model.refs import Ref

_PAGE_SIZE = 500


class KeptAnswers:
    """The cloud's answers, kept between scheduled scans. Single resources in them can be read again."""

    def __init__(self, answers: Mapping[Read, Answer]) -> None:
        self.answers = dict(answers)
        self._old = set(answers)
        """The reads that were made before this partial scan began."""
        self._failures = {read: answer for read, answer in answers.items() if answer.gaps}

    def restore_failures(self) -> None:
        """Put back the failed reads that were dropped and not made again, so that their gaps stay."""
        self.answers = self._failures | self.answers

    def users_of_images(self, refs: Iterable[Ref]) -> set[str]:
        """Return the projects with a template whose image may be one of these resources."""
        homes = {ref.project for ref in refs if _subject(ref) != ref}
        lists = (a for read, a in self.answers.items() if homes and read == ListAll(read.project, TEMPLATES.name))
        return {
            template.ref.project
            for answer in lists
            for template in answer.resources.values()
            if any(ref.project in homes for image in template.images for ref in image.candidates)
        }

    def covered(self, refs: Iterable[Ref]) -> set[Ref]:
        """Return the resources that some answer covers. A write to any other cannot change a finding."""
        asked = {_subject(read.ref): read.project for read in self.answers if not isinstance(read, ListAll)}
        # A path without a project may be filed under another one than the feed names, as a bucket in no state is.
        placed = (ref.in_project(asked[ref]) if not ref.is_compute and ref in asked else ref for ref in refs)
        return {ref for ref in placed if _list_of(ref) in self.answers or _subject(ref) in asked}

    def below(self, parents: Iterable[Ref]) -> set[Ref]:
        """Return the resources that were seen below these. Deleting a parent takes them along, with no entry each."""
        starts = tuple(f"{ref}/" for ref in parents)
        answers = (answer for answer in self.answers.values() if starts and answer.access)
        return {ref for answer in answers for ref in answer.resources if ref.startswith(starts)}

    def forget(self, projects: Collection[str]) -> None:
        self._drop([read for read in self._old if read.project in projects])

    def renew(self, refs: Collection[Ref], make: Callable[[list[Read]], Mapping[Read, Answer]]) -> None:
        """Drop what is known of these resources, so that the checks read it again.

        Where that takes fewer requests than their list would, ``make`` fetches each and it is put into the list.
        """
        subjects = set(map(_subject, refs))
        self._drop([read for read in self._old if not isinstance(read, ListAll) and _subject(read.ref) in subjects])
        by_list: dict[Read, list[Ref]] = defaultdict(list)
        for ref in refs:
            if (listing := _list_of(ref)) and listing in self._old:
                by_list[listing].append(ref)
        self._drop([read for read, own in by_list.items() if not _is_worth_patching(self.answers[read], own)])
        patches = {read: own for read, own in by_list.items() if read in self._old}
        fetched = make([Get(ref) for own in patches.values() for ref in own])
        for read, own in patches.items():
            gets: dict[Read, Answer] = {Get(ref): fetched[Get(ref)] for ref in own}
            if all(answer.complete for answer in gets.values()):
                self.answers |= {**gets, read: _patched(self.answers[read], own, gets.values())}
            else:
                self._drop([read])

    def _drop(self, reads: Collection[Read]) -> None:
        self._old.difference_update(reads)
        for read in reads:
            del self.answers[read]


def _list_of(ref: Ref) -> ListAll | None:
    try:
        read = read_for(ref)
    except KeyError:
        return None
    return read if isinstance(read, ListAll) and ref.whole is ref else None


def _subject(ref: Ref) -> Ref:
    """A write to any image may change what a family stands for, so all of a project's images count as one."""
    return Ref(ref.partition("/images/")[0] + "/images") if "/global/images/" in ref else ref


def _is_worth_patching(listed: Answer, refs: Collection[Ref]) -> bool:
    # A deletion by numeric ID does not say which name is gone.
    is_named = not any(ref.name.isdigit() for ref in refs)
    return listed.complete and is_named and len(refs) <= max(1, ceil(len(listed.resources) / _PAGE_SIZE))


def _patched(listed: Answer, refs: Collection[Ref], fetched: Iterable[Answer]) -> Answer:
    resources = {ref: resource for ref, resource in listed.resources.items() if ref not in refs}
    parts = {ref: part for ref, part in listed.parts.items() if ref.whole not in refs}
    for answer in fetched:
        resources.update(answer.resources)
        parts.update(answer.parts)
    return replace(listed, resources=resources, parts=parts)


def services_read(answers: Mapping[Read, Answer]) -> set[tuple[str, str]]:
    """Return the project and host of each service beside Compute that was read there, and did not refuse."""
    return {
        (read.project, KINDS[read.kind].host if isinstance(read, ListAll) else read.ref.host)
        for read, answer in answers.items()
        if answer.access and not answer.cure
    }
