"""Work out the values that a root's code fixes by itself. Nothing here reads a file or runs a program.

Whatever is in doubt is unknown, since a false value is worse than a missed one.

The one entry point is ``root.evaluate``. It lists the module instances, whose names ``scopes`` resolves. Each
expression goes through ``parser`` and ``expressions``, which computes with ``values`` and ``functions``.
"""
