"""Relative resource paths (`projects/P/zones/Z/disks/D`), and the links that spell them in full."""

import re
from dataclasses import dataclass, replace
from typing import Self

ROOT = "https://www.googleapis.com/compute/v1/"

_PATH = re.compile(
    r"(?:projects/(?P<project>[^/]+)|locations(?=/global/))/(?P<scope>global|aggregated|(?:zones|regions)/[^/]+)"
    r"/(?P<collection>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<verb>[^/]+)(?:/(?P<child>.+))?)?)?"
)


@dataclass(frozen=True, slots=True)
class Target:
    """What a path addresses: a collection, one resource in it, or a custom method of that resource.

    `project` is empty for what belongs to an organisation, and `collection` for a project itself. With a `child`,
    `verb` is the collection that it is in.
    """

    project: str
    scope: str
    collection: str
    name: str = ""
    verb: str = ""
    child: str = ""

    @classmethod
    def parse(cls, path: str) -> Self | None:
        match = _PATH.fullmatch(path)
        return cls(**match.groupdict("")) if match else None

    @classmethod
    def of_resource(cls, path: str) -> Self | None:
        """Return the project or resource that a path names, or that holds the part which it names."""
        if target := cls.parse(path):
            return target.sibling(target.collection, target.name)
        match = re.fullmatch(r"projects/([^/]+)(?:/[^/]+)?", path)
        return cls(match[1], "global", "") if match else None

    @property
    def location(self) -> str:
        return f"projects/{self.project}/{self.scope}" if self.project else f"locations/{self.scope}"

    @property
    def path(self) -> str:
        if not self.collection:
            return f"projects/{self.project}"
        return f"{self.location}/{self.collection}/{self.name}".rstrip("/")

    @property
    def link(self) -> str:
        return ROOT + self.path

    @property
    def region(self) -> str:
        """The scope of the target's region, such as `regions/us-central1`."""
        kind, _, name = self.scope.partition("/")
        return f"regions/{name.rpartition('-')[0]}" if kind == "zones" else self.scope

    @property
    def location_fields(self) -> dict[str, str]:
        """The `zone` or `region` field of a resource in the target's scope."""
        return {} if self.scope == "global" else {singular(self.scope.partition("/")[0]): ROOT + self.location}

    def sibling(self, collection: str, name: str = "") -> Self:
        return replace(self, collection=collection, name=name, verb="", child="")


def relative(link: str) -> str:
    """Drop a link's host, version and query. Terraform sends links that carry the simulator's own host."""
    return link[max(link.find("projects/" if "projects/" in link else "locations/global/"), 0) :].partition("?")[0]


def singular(collection: str) -> str:
    return re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$|(?<!ie)s$", "", collection))


def snake_case(name: str) -> str:
    return re.sub(r"(?=[A-Z])", "_", name).lower()
