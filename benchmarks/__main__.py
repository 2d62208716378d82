"""Run every measure, and print the tables."""

import argparse
import sys

from benchmarks import ROOT, growth, reverts
from benchmarks.estates import Shape
from benchmarks.pages import publish
from benchmarks.results import Results
from benchmarks.suite import Options, measure
from benchmarks.tables import growth_tables, revert_tables, tables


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
    add("--sizes", type=_shape, nargs="+", default=usual.shapes, metavar="RESOURCES[/PROJECTS]")
    add("--repeats", type=int, default=usual.repeats, help="runs of each scan, and edits")
    add("--turns", type=int, default=usual.turns, help="runs of driftd and Terraform in turn, up to 1,000 resources")
    add("--poll", type=float, default=usual.poll, metavar="SECONDS", help="the period while edits are timed")
    add("--no-terraform", action="store_true", help="measure driftd alone, on the generated estates")
    add("--only-growth", action="store_true", help="measure only many roots and many host rules")
    add("--only-reverts", action="store_true", help="count only the requests that reverts make")
    add("--write", action="store_true", help="put the results in docs/performance.md and the README")
    given = parser.parse_args()
    shapes = tuple(given.sizes)
    large_states = usual.large_states if shapes == usual.shapes else None
    options = Options(shapes, given.repeats, given.turns, given.poll, not given.no_terraform, large_states)
    if given.write and (options != usual or given.only_growth or given.only_reverts):
        parser.error("--write takes no other option, since the docs describe the whole run")

    if given.only_growth:
        sys.stdout.write(growth_tables(Results(growth=growth.measure(options.growth, options.repeats))))
        return
    if given.only_reverts:
        sys.stdout.write(revert_tables(Results(reverts=reverts.measure())))
        return
    results = measure(options)
    sys.stdout.write(tables(results))
    if given.write:
        publish(results, ROOT)


if __name__ == "__main__":
    main()
