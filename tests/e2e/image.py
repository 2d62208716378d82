"""Stand in for the image builder and the kubelet: replay the Dockerfile under a folder, and run pods from it."""

import json
import os
import re
import shlex
import shutil
import stat
import sys
from pathlib import Path

import pytest

from scripts.generate import ROOT
from tests.e2e.background import run
from tests.guard import sitecustomize

INSTALLER_ENVIRONMENT = dict(os.environ)


def stages():
    """Each stage's instructions, as a keyword and the rest."""
    text = (ROOT / "deploy" / "Dockerfile").read_text()
    return [re.findall(r"^([A-Z]+) (.*)$", stage, flags=re.M) for stage in re.split(r"\nFROM .*", text)[1:]]


def _base_python():
    """As root, one that other users can run too, which one under root's home folder is not."""
    for path in map(Path.resolve, (Path(sys.executable), Path("/usr/bin/python3"))):
        if os.geteuid() != 0 or (path.exists() and all(each.stat().st_mode & stat.S_IXOTH for each in path.parents)):
            return path
    pytest.fail("No Python here can be run by a user other than root: install python3")


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


class Image:
    def __init__(self, root):
        self.root = root
        build, final = stages()
        self.settings = dict(final)
        self.entrypoint = json.loads(self.settings["ENTRYPOINT"])
        context = re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), flags=re.M)
        for keyword, rest in build:
            words = shlex.split(rest)
            if keyword == "COPY":
                for name in words[:-1]:
                    assert name in context, f".dockerignore leaves {name} out"
                    _copy(ROOT / name, self.path(words[-1]) / (name if words[-1].endswith("/") else ""))
            else:
                assert keyword == "RUN"
                self._run([self.path(word) if word.startswith("/") else word for word in words])
        # What the last stage does not copy is not in the image.
        kept = {shlex.split(rest)[-2].split("/")[1] for keyword, rest in final if keyword == "COPY"}
        assert kept <= {each.name for each in root.iterdir()}
        for left in (each for each in root.iterdir() if each.name not in kept):
            shutil.rmtree(left)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def _run(self, words):
        if words[0] == "python":
            words[0] = _base_python() if "venv" in words else sys.executable
        run(*words, env=INSTALLER_ENVIRONMENT, cwd=self.root, umask=0o022)

    def process(self, environment, scratch, user=None):
        """The options that start the entry point as the pod's user or else the image's."""
        user = user or int(self.settings["USER"].partition(":")[0])
        assert user != 0
        scratch.mkdir(exist_ok=True)
        scratch.chmod(0o777)
        shutil.copy(sitecustomize.__file__, scratch)
        folder = self.path(self.settings["ENV"].removeprefix("PATH=").partition(":")[0])
        guard = {"PYTHONPATH": str(scratch), "NETWORK_GUARD_LOG": str(scratch / "refused"), "NO_GCE_CHECK": "true"}
        options = {"env": {"PATH": str(folder), "HOME": "/", **environment, **guard}, "cwd": "/"}
        identity = {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}
        return options | identity

    def pod(self, spec, config_map, folder):
        """Mount the pod's volumes under the folder. Gives its command, and the options to run that with."""
        [container] = spec["containers"]
        volumes = {each["name"]: each for each in spec["volumes"]}
        for mount in container["volumeMounts"]:
            place = folder / mount["mountPath"].lstrip("/")
            place.mkdir(parents=True)
            if source := volumes[mount["name"]].get("configMap"):
                assert source["name"] == config_map["metadata"]["name"]
                for name, text in config_map["data"].items():
                    (place / name).write_text(text)
            elif os.geteuid() == 0:
                os.chown(place, 0, spec["securityContext"]["fsGroup"])
                place.chmod(0o2770)
        values = {each["name"]: each["value"] for each in container["env"]}
        environment = {name: f"{folder}{value}" if value.startswith("/") else value for name, value in values.items()}
        options = self.process(environment, folder / "guard", spec["securityContext"]["runAsUser"])
        return [*self.entrypoint, *container["args"]], options
