"""Rewrite the files of the services beside Compute alone, which takes far less time than `make generate`."""

import shutil

from scripts.generate import write
from scripts.generate.catalog.services import records

files = records.learn()
shutil.rmtree(records.DATA)
write(files)
