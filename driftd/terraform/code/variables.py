"""Choose the `-var-file` for a root's environment. With another environment's values, an apply destroys resources."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftd.model.errors import UnreadableError
from driftd.terraform.code.files import read_file
from driftd.terraform.code.syntax import VALUES

Name = frozenset[str]
"""The words that name an environment: ``prod`` and ``eu`` for ``envs/prod-eu.gcs.tfbackend``. Empty for the default."""

_FILLERS = re.compile(
    r"(env|environment|workspace|backend|config|conf|var|variable|value|input|param|setting|state|tfvar)s?|"
    r"auto|cfg|data|default|gcs|hcl|http|ini|json|local|properties|remote|s3|terraform|tf|tfbackend|tfstate|txt"
)
_SAMPLES = frozenset({"example", "examples", "sample", "template", "fixtures"})


def is_var_file(name: str) -> bool:
    return name.endswith((".tfvars", ".tfvars.json"))


def is_auto_loaded(path: str) -> bool:
    """Return whether Terraform reads the file at this path from the root without a flag."""
    return re.fullmatch(r"(terraform|[^/]*\.auto)\.tfvars(\.json)?", path) is not None


def name_of(*paths: Path | str | None) -> Name:
    words = (word for path in paths if path for word in re.findall(r"[^\W_]+", str(path).lower()))
    return frozenset(word for word in words if not _FILLERS.fullmatch(word))


def variables_in(file: Path) -> frozenset[str] | None:
    """Return the variables that a file sets, or ``None`` if it cannot be read."""
    try:
        return frozenset(read_file(file, VALUES).values)
    except UnreadableError:
        return None


@dataclass(frozen=True)
class Variables:
    """Describes where a root's variables can get their values."""

    files: Mapping[Path, frozenset[str] | None] = field(default_factory=dict)
    """Maps each file that needs `-var-file`, by its path from the root, to the variables that it sets."""
    exist: bool = False
    """The root declares a variable, or has a file of values."""
    follow_workspace: bool = False
    """The code, or HCP Terraform, picks values by the workspace."""

    def files_for(
        self, selector: Path | None, workspace: str | None, others: Collection[Name]
    ) -> Sequence[Path] | None:
        """Return the files that an environment needs, or ``None`` if that is in doubt.

        ``selector`` is the backend file or data folder that selects it, and ``others`` names the root's other
        environments. A file is the environment's if it has the same name, and is the only one that has.
        """
        name = name_of(selector, workspace)
        own = [file for file in self.files if name_of(file) == name]
        if len(own) > 1 or (own and name in others) or (own and not name and "default" not in str(own[0])):
            return None
        rest = [file for file in self.files if file not in own and name_of(file) not in {*others} - {name}]
        rest = [file for file in rest if _SAMPLES.isdisjoint(name_of(file))]
        if own:
            # A file of no known environment may be one that all of them need, unless this one overrides it whole.
            has = self.files[own[0]]
            is_whole = all(has is not None and (sets := self.files[file]) is not None and sets <= has for file in rest)
            return own if is_whole else None
        is_one_of_several = name_of(selector) or (name and (self.files or not self.follow_workspace))
        return None if rest or (self.exist and (is_one_of_several or name in others)) else []
