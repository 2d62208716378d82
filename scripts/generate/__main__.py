import os

from scripts.generate import HELM, ROOT, chart, coverage, manifests, role


def write(files: dict) -> None:
    for path, text in files.items():
        path.write_text(text)


write(chart.files() | role.files() | coverage.files())
# Last, since these are rendered from the chart that was just written.
write(manifests.files(ROOT / (os.environ.get("DRIFTD_TOOLS") or ".tools") / HELM))
