"""Learn the catalog's facts from the real provider.

1. The provider's schema gives each type's attributes, and which are computed or sensitive.
2. A refresh against an empty cloud shows which URL each type reads, and so its message in the discovery document.
3. A second refresh reads bodies in which every field has its own value. Where a value lands in state shows which field
   an attribute comes from. Flags spell their number in binary over several bodies.
4. A body with no field set shows what the provider writes for an absent one.
5. The schema does not say which blocks are computed or what forces a replacement. So the newest provider plans each
   attribute changed alone, over its plugin protocol, since Terraform would reject the made-up values. This takes about
   100 s of CPU.
6. For the types that `revert` can write, it also applies each of those plans to a server that records the requests.

An attribute that no value reaches is left out as not read back. The services beside Compute take steps 1, 3 and 4, with
the paths that ``services/covered.py`` gives.
"""
