"""The simulator's services beside Compute, which it serves for reading only.

A world's `//HOST/PATH` is at `/HOST/VERSION/PATH`. One mechanism answers every method in the generated table, and
`quirks` has what the discovery documents say only in prose, or not at all.
"""
