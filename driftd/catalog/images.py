"""Images, and the many ways to name one."""

from typing import Any

from driftd.catalog.common import texts
from driftd.catalog.entry import Field
from driftd.catalog.kinds import kind
from driftd.model.refs import GLOBAL, Ref, parse_link
from driftd.model.resources import ImageSource

# Where the provider looks for a short name, by a word in it.
_PUBLIC_PROJECTS = {
    "centos": "centos-cloud",
    "coreos": "coreos-cloud",
    "debian": "debian-cloud",
    "fedora-coreos": "fedora-coreos-cloud",
    "opensuse": "opensuse-cloud",
    "rhel": "rhel-cloud",
    "rocky-linux": "rocky-linux-cloud",
    "sles": "suse-cloud",
    "ubuntu": "ubuntu-os-cloud",
    "windows": "windows-cloud",
    "windows-sql": "windows-sql-cloud",
}


def image_source(text: str, project: str) -> ImageSource:
    if link := parse_link(text, project):
        return ImageSource((link,))
    prefix, _, name = text.rpartition("/")
    names = [f"family/{name}"] if prefix.rpartition("/")[2] == "family" else [name, f"family/{name}"]
    if prefix in ("", "family"):
        words = [word for word in _PUBLIC_PROJECTS if word in name]
        projects = [project, _PUBLIC_PROJECTS[max(words, key=len)]] if words else [project]
    else:
        projects = [prefix.partition("/")[0]]
    return ImageSource(tuple(Ref.of(p, GLOBAL, "images", n) for n in names for p in projects))


def read_images(values: list[Any], owner: Ref) -> tuple[ImageSource, ...]:
    return tuple(dict.fromkeys(image_source(text, owner.project) for text in texts(values)))


def _read_obsolete(states: list[Any], _: Ref) -> bool:
    # A DEPRECATED image still makes disks. These two do not.
    return not {"OBSOLETE", "DELETED"}.isdisjoint(texts(states))


IMAGES = kind("images", Field("obsolete", _read_obsolete, api=("deprecated.state",)), gcloud="images")
