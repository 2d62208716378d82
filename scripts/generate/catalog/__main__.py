import shutil
import tempfile
from pathlib import Path

from scripts.generate import write
from scripts.generate.catalog import applies, index, shapes, writes
from scripts.generate.catalog.probe import NEWEST, OLDEST, probe
from scripts.generate.catalog.services import records

with tempfile.TemporaryDirectory() as newest, tempfile.TemporaryDirectory() as oldest:
    files = index.files(probe(NEWEST, Path(newest)), probe(OLDEST, Path(oldest)))
with tempfile.TemporaryDirectory() as folder:
    files[index.APPLIES] = index.one_a_line(applies.learn(Path(folder)))
with tempfile.TemporaryDirectory() as folder:
    files[writes.WRITES] = index.one_a_line(writes.learn(Path(folder)))
files |= shapes.files() | records.learn() | records.learn_applies()
shutil.rmtree(index.DATA)
write(files)
