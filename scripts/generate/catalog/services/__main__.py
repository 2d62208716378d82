"""Rewrite the records and facts of the services beside Compute, and what an apply does in those that are named.

This takes far less time than `make generate`.
"""

import sys

from scripts.generate import write
from scripts.generate.catalog.services import records

write(records.learn() | (records.learn_applies(sys.argv[1:]) if sys.argv[1:] else {}))
