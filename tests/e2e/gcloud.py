"""Run real gcloud against the simulator and nothing else."""

import os
import subprocess
import sys

from tests.e2e.background import run
from tests.e2e.terraform import loopback_environment, tool

GCLOUD = "google-cloud-sdk-588.0.0"


class Gcloud:
    """Called with the arguments of a command. There is no default project, so each must name its own."""

    def __init__(self, sim, root):
        # What bin/gcloud runs. That names a Python in conda's build folder, since the package is only unpacked.
        [self.program] = tool(GCLOUD).glob("share/*/lib/gcloud.py")
        self.home = root / "gcloud"
        self.home.mkdir()
        self.environment = loopback_environment(sim, self.home) | {
            **{name: os.environ[name] for name in ("PYTHONPATH", "NETWORK_GUARD_LOG")},
            "CLOUDSDK_PYTHON": sys.executable,
            "CLOUDSDK_CONFIG": str(self.home),
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": f"{sim.url}/compute/v1/",
            "CLOUDSDK_AUTH_ACCESS_TOKEN": "simulated",
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CLOUDSDK_CORE_DISABLE_PROMPTS": "true",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
            "CLOUDSDK_SURVEY_DISABLE_PROMPTS": "true",
            "GCE_METADATA_ROOT": sim.url.removeprefix("http://"),
            "GCE_METADATA_IP": sim.url.removeprefix("http://"),
        }

    def __call__(self, *args, expect=0):
        options = {"cwd": self.home, "env": self.environment, "stdin": subprocess.DEVNULL}
        return run(sys.executable, self.program, *args, expect=expect, **options)
