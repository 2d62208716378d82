"""The step of action.yml that runs driftd. One scan gives the job summary, the SARIF and the exit code.

The ledger is kept in a bucket. GitHub's cache would not do: it drops entries, any pull request can read it, and two
runs can overwrite each other's findings there.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from google.api_core.exceptions import GoogleAPIError, NotFound, PreconditionFailed
from google.auth.exceptions import GoogleAuthError
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption

from driftd import Config, ConfigError, LedgerError, Report, load_config, scan
from driftd.engine.check_plan import check_plan
from driftd.ledger.acknowledging import acknowledge
from driftd.ledger.database import Database
from driftd.model.errors import UserError, describe_bug
from driftd.report import Format, markdown, render, summary
from driftd.runtime import logs
from driftd.runtime.escaping import printable

_NEW_LEDGER = "There was no ledger, so this scan starts one. It cannot see drift that a refresh has already hidden."
_COMMANDS = (
    "The paths in these commands are the runner's. Run `driftd fix` with your own and without --ledger. "
    "In place of `driftd ack`, give the finding's ID to the action as its input `ack`."
)


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()


def _lines(name: str) -> list[str]:
    return [line.strip() for line in _input(name).splitlines() if line.strip()]


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f"{text}\n")


class StoredLedger:
    """A ledger in a bucket. It is stored only over the generation that was fetched, so no run erases another's."""

    def __init__(self, url: str) -> None:
        if not (parts := re.fullmatch(r"gs://([\w.-]+)/(.*[^/])", url)):
            raise ConfigError("Set the input `ledger` to gs://BUCKET/OBJECT, or to none to remember nothing.")
        self._url, self._generation = url, 0
        with self._explained("read"):
            self._blob = Client(project=None).bucket(parts[1]).blob(parts[2])

    def fetch(self, path: Path) -> bool:
        """Copy the ledger to the path, and return whether there was one."""
        with self._explained("read"):
            try:
                path.write_bytes(self._blob.download_as_bytes())
            except NotFound:
                return False
        self._generation = self._blob.generation
        return True

    def store(self, path: Path) -> None:
        with self._explained("stored"):
            self._blob.upload_from_filename(str(path), if_generation_match=self._generation)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except PreconditionFailed:
            raise LedgerError(
                f"Another run changed {self._url} during this scan, so this one was not stored. "
                "Give the workflow a concurrency group."
            ) from None
        except (GoogleAPIError, GoogleAuthError, DataCorruption, OSError) as error:
            raise LedgerError(
                f"The ledger {self._url} could not be {verb} ({type(error).__name__}). Check that the bucket exists, "
                "and that the job has signed in to an account with roles/storage.objectUser on it."
            ) from None


def _settings(ledger: Path | None = None) -> Config:
    given = {
        "repos": _lines("repo"),
        "states": _lines("state"),
        "baseline": _input("baseline"),
        "fail_on": _input("fail_on"),
    }
    overrides = {key: value for key, value in given.items() if value} | {"ledger": ledger}
    settings = load_config(_input("config") or os.environ.get("DRIFTD_CONFIG"), overrides)
    logs.configure(settings.log_level)
    return settings


def _publish(report: Report, settings: Config) -> int:
    # Each use of the action in a job gets a file of its own.
    sarif = Path(mkdtemp(prefix="driftd-", dir=os.environ["RUNNER_TEMP"]), "driftd.sarif")
    sarif.write_text(render(report, Format.SARIF), encoding="utf-8")
    _append("GITHUB_OUTPUT", f"sarif={sarif}")
    _append("GITHUB_STEP_SUMMARY", render(report, Format.MARKDOWN))
    sys.stdout.write(f"{summary.verdict(report)} The job summary has the report.\n")
    return report.exit_code(settings.failing_severity)


def _scan() -> int:
    if _input("ledger") == "none":
        if _input("ack"):
            raise ConfigError("The input `ack` needs a ledger.")
        settings = _settings()
        return _publish(scan(settings, plans=_lines("plan")), settings)
    stored = StoredLedger(_input("ledger"))
    # Only its owner can enter this folder, and it is gone before the job's next step.
    with TemporaryDirectory(dir=os.environ["RUNNER_TEMP"]) as folder:
        settings = _settings(ledger := Path(folder, "ledger.db"))
        notes = [] if stored.fetch(ledger) else [_NEW_LEDGER]
        for finding_id in _input("ack").split():
            acknowledge(Database(ledger), finding_id)
        report = scan(settings, plans=_lines("plan"))
        if any(finding.is_active for finding in report.findings):
            notes.append(_COMMANDS)
        code = _publish(replace(report, notes=(*report.notes, *notes)), settings)
        stored.store(ledger)
    return code


def _check_plan() -> int:
    if len(plans := _lines("plan")) != 1:
        raise ConfigError("check-plan needs one file in the input `plan`.")
    if unused := [name for name in ("state", "baseline", "ledger", "ack") if _input(name)]:
        raise ConfigError(f"check-plan does not take the input `{unused[0]}`.")
    settings = _settings()
    return _publish(check_plan(settings, plans[0], None, offline=False, now=datetime.now(UTC)), settings)


def main() -> int:
    try:
        if not (command := {"scan": _scan, "check-plan": _check_plan}.get(_input("command"))):
            raise ConfigError("Set the input `command` to scan or check-plan.")
        code = command()
    except Exception as error:  # noqa: BLE001 - A traceback could quote a state, and would exit 1 as drift does.
        message = str(error) if isinstance(error, UserError) else describe_bug(error)
        _append("GITHUB_STEP_SUMMARY", f"**driftd failed.** {markdown.prose(message)}")
        sys.stdout.write(f"::error::{printable(message).replace('%', '%25')}\n")
        code = 2
    _append("GITHUB_OUTPUT", f"exit-code={code}")
    return code


if __name__ == "__main__":
    sys.exit(main())
