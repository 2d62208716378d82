"""The one AWS reference that `check-plan` knows: an Auto Scaling group holds its launch configuration.

Nothing is read from AWS, so these types have no kinds.
"""

from driftd.catalog.tree import Document, pick
from driftd.model.refs import Ref

LAUNCH_CONFIGURATION = "aws_launch_configuration"
AUTOSCALING_GROUP = "aws_autoscaling_group"
IN_USE_ERROR = "ResourceInUse"
EXISTS_ERROR = "AlreadyExists"


def configuration_names(type_name: str, values: Document, owner: Ref) -> frozenset[str]:
    """Return a launch configuration's own name, or the name of the one that a group uses."""
    attribute = "name" if type_name == LAUNCH_CONFIGURATION else "launch_configuration"
    return frozenset(f"{owner.project}/{name}" for name in pick(values, attribute))
