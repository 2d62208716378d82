"""Where each kind of resource keeps its fields, in Terraform's state and in the API.

The modules at this level are the mechanism. Each service has a folder, which ``registry.py`` lists.
"""

from driftd.catalog.registry import KINDS as KINDS
from driftd.catalog.registry import TERRAFORM_TYPES as TERRAFORM_TYPES
from driftd.catalog.registry import is_kind as is_kind
from driftd.catalog.registry import kind_of as kind_of
from driftd.catalog.registry import outlives_destroy as outlives_destroy
from driftd.catalog.registry import parts_of as parts_of
from driftd.catalog.registry import read_for as read_for
from driftd.catalog.registry import value_of as value_of
