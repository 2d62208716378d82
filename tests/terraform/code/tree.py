"""A repository on disk, for a test to fill."""

import json

from driftd import Config
from driftd.config.sources import Repo
from driftd.terraform.code.repository import Repository
from tests.estate import DRIFT_ONLY, scan

PROVIDER = 'provider "google" {}\n'
VM = "google_compute_instance"


def write(top, files):
    """A value is text, bytes, or what JSON can hold."""
    for name, content in files.items():
        (path := top / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return top


def backend(kind, **settings):
    lines = "".join(f"    {key} = {json.dumps(value)}\n" for key, value in settings.items())
    return f'terraform {{\n  backend "{kind}" {{\n{lines}  }}\n}}\n'


def initialised(kind, **settings):
    return {"version": 3, "backend": {"type": kind, "config": settings, "hash": 1}}


def resource(name="vm", ignore_changes=None, kind=VM):
    lifecycle = f"  lifecycle {{\n    ignore_changes = {ignore_changes}\n  }}\n" if ignore_changes else ""
    return f'resource "{kind}" "{name}" {{\n{lifecycle}}}\n'


def call(name, source):
    return f'module "{name}" {{\n  source = "{source}"\n}}\n'


def read(top, files=None, **settings):
    return Repository(Repo(path=write(top, files or {})), Config(**settings))


def scan_repository(estate, files, states=(), **settings):
    """The estate's folder as a repository, with its state in the root at the top."""
    estate.save()
    return scan(estate.sim.url, states, repos=[write(estate.folder, files)], **{"checks": DRIFT_ONLY} | settings)
