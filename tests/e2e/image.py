"""Build the image as a release does, and stand in for the kubelet to run pods from the image."""

import json
import os
import re
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

import pip

from scripts.generate import RELEASE, ROOT
from tests.e2e.background import on_path, run
from tests.guard import sitecustomize

INSTALLER_ENVIRONMENT = dict(os.environ)
_WHEELS_EXPECT = ("libdl.so.2", "libgcc_s.so.1", "libm.so.6", "libpthread.so.0", "librt.so.1", "libstdc++.so.6")


def _write_base(root):
    """The tests' own Python, with pip and a shell. It replaces python:3.11-slim, so that no registry is needed."""

    def inside(path):
        (place := root / str(path).lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        return place

    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    shutil.copytree(library, inside(library), ignore=unneeded)
    packages = run(python, "-I", "-c", "import site; print(site.getsitepackages()[0])").stdout.strip()
    shutil.copytree(Path(pip.__file__).parent, inside(f"{packages}/pip"))
    programs = [python, "/bin/sh", "/bin/mkdir"]
    linked = re.findall(r"(/\S+) \(0x", run("ldd", *programs, *library.glob("lib-dynload/*.so")).stdout)
    libc = next(Path(path) for path in linked if "/libc.so" in path)
    for path in {*programs, *linked, *map(libc.with_name, _WHEELS_EXPECT)}:
        shutil.copy(path, inside(path))
    inside("/usr/local/bin/python").symlink_to(python)
    inside("/tmp").mkdir(exist_ok=True)


def _download_wheels(folder):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    download = [sys.executable, "-m", "pip", "download", "--dest", folder, "--constraint", ROOT / "constraints.txt"]
    run(*download, *needed, env=INSTALLER_ENVIRONMENT)


def contained(pid):
    """The process that `buildah run` started. buildah passes on no signal, and kills it instead."""
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return contained(children[0]) if children else pid


class Image:
    def __init__(self, folder):
        # These need no engine, no mounted file system and no network of their own.
        storage = [f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"]
        self._buildah = [on_path("buildah"), *storage]
        _download_wheels(folder / "wheels")
        _write_base(folder / "base")
        base = self.buildah("from", "scratch")
        self.buildah("add", base, folder / "base", "/")
        environment = ["PATH=/usr/local/bin:/bin", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=/wheels"]
        self.buildah("config", *(f"--env={each}" for each in environment), base)
        self.buildah("commit", "--rm", "--disable-compression", base, "localhost/base")
        options = ["--isolation=chroot", "--pull-never", f"--volume={folder}/wheels:/wheels:ro"]
        run(RELEASE, "image", "dist", *storage, *options, "--build-arg=BASE=localhost/base", cwd=folder)
        image = self.buildah("pull", "--quiet", f"oci-archive:{folder}/dist/image.tar")
        self._container = self.buildah("from", "--pull-never", image)
        self.settings = json.loads(self.buildah("inspect", "--type=image", image))["OCIv1"]["config"]

    def buildah(self, *arguments):
        return run(*self._buildah, *arguments, cwd=ROOT).stdout.strip()

    def remove(self):
        self.buildah("rm", "--all")
        self.buildah("rmi", "--all", "--force")

    def command(self, folder, environment, options=()):
        """What starts a program in the image. It sees the folder at the same path, and can reach only loopback."""
        (guard := folder / "guard").mkdir(exist_ok=True)
        guard.chmod(0o777)
        shutil.copy(sitecustomize.__file__, guard)
        guarded = {"PYTHONPATH": guard, "NETWORK_GUARD_LOG": guard / "refused", "NO_GCE_CHECK": "true"}
        variables = (f"--env={name}={value}" for name, value in (environment | guarded).items())
        shared = f"--volume={folder}:{folder}"
        return [*self._buildah, "run", "--isolation=chroot", shared, *variables, *options, self._container, "--"]

    def driftd(self, folder, environment, options=()):
        return [*self.command(folder, environment, options), *self.settings["Entrypoint"]]

    def pod(self, spec, config_map, folder):
        """The entry point with the pod's user, variables and volumes. Each volume is kept under its name."""
        [container], identity = spec["containers"], spec["securityContext"]
        volumes = {each["name"]: each for each in spec["volumes"]}
        options = [f"--user={identity['runAsUser']}:{identity['runAsGroup']}", "--cap-drop=ALL"]
        for mount in container["volumeMounts"]:
            (place := folder / mount["name"]).mkdir()
            if source := volumes[mount["name"]].get("configMap"):
                assert source["name"] == config_map["metadata"]["name"]
                for name, text in config_map["data"].items():
                    (place / name).write_text(text)
            else:
                os.chown(place, 0, identity["fsGroup"])
                place.chmod(0o2770)
            options.append(f"--volume={place}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}")
        return self.driftd(folder, {each["name"]: each["value"] for each in container["env"]}, options)
