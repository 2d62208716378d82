"""Decide each finding's status, and which states to trust. Nothing here does I/O.

``engine.outcome.triage`` takes a scan's findings through these steps, in order:

1. ``absorbed`` drops the differences that exist only because state still holds drift that was since corrected.
2. ``rules`` applies severities, ignore rules and ``ignore_changes``; ``accepted``, the baseline and timed ignores.
3. ``provisional`` holds back what an apply in progress may explain.
4. ``history`` merges the rest with the ledger, by its status table. ``visibility`` tells it whether the scan could
   have seen an earlier finding, and ``absorbed`` (with ``widenings``) whether a refresh only hid it.
5. ``batches`` groups the alerts, and ``unused`` notes the rules that matched nothing.

Before the checks run, ``lineages`` and ``vanished`` find the states that are old copies or have gone.
"""
