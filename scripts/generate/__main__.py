import os

from scripts.generate import HELM, ROOT, chart, coverage, manifests, role, simulator, write

write(chart.files() | role.files() | coverage.files() | simulator.files())
# Last, since these are rendered from the chart that was just written.
write(manifests.files(ROOT / (os.environ.get("DRIFTD_TOOLS") or ".tools") / HELM))
