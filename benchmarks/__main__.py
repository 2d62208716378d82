"""Run every measure, and print the tables."""

import argparse
import sys

from benchmarks import ROOT
from benchmarks.estates import Shape
from benchmarks.pages import publish
from benchmarks.suite import PARTS, Options, measure
from benchmarks.tables import tables


def _shape(text: str) -> Shape:
    resources, projects = map(int, text.split("/")) if "/" in text else (int(text), 1)
    if projects < 1 or resources < 10 * projects or resources % (10 * projects):
        raise argparse.ArgumentTypeError("each project needs a multiple of ten resources")
    known = {(shape.resources, shape.projects): shape for shape in Options().shapes}
    return known.get((resources, projects), Shape(resources, projects, states=projects))


def main() -> None:
    usual = Options()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", choices=PARTS, nargs="+", default=PARTS, help="run only these parts")
    add("--sizes", type=_shape, nargs="+", default=usual.shapes, metavar="RESOURCES[/PROJECTS]", help="of Compute")
    add("--mixed-sizes", type=int, nargs="+", default=usual.mixed, metavar="RESOURCES")
    add("--repeats", type=int, default=usual.repeats, help="runs of each scan and of Terraform, and edits")
    add("--poll", type=float, default=usual.poll, metavar="SECONDS", help="the period while edits are timed")
    add("--no-terraform", action="store_true", help="measure driftd alone, on the generated estates")
    add("--long", action="store_true", help="add Terraform at 10,000, 100 large states, and repeats of large scans")
    add("--write", action="store_true", help="put the results in docs/performance.md and the README")
    given = parser.parse_args()
    chosen = tuple(given.only), tuple(given.sizes), tuple(given.mixed_sizes)
    options = Options(*chosen, given.repeats, given.poll, terraform=not given.no_terraform, is_long=given.long)
    if given.write and options != Options(is_long=given.long):
        parser.error("--write takes no other option but --long, since the docs describe the whole run")

    results = measure(options)
    sys.stdout.write(tables(results))
    if given.write:
        publish(results, ROOT)


if __name__ == "__main__":
    main()
