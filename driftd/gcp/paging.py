"""Follow a reply's page tokens."""

from collections.abc import Callable, Iterator

from driftd.gcp.calls import Call, Caller, RawCall
from driftd.gcp.decoding import DecodedPage
from driftd.gcp.failures import CallError
from driftd.model.gaps import Reason


def pages(caller: Caller, call: Call | RawCall, decode: Callable[[bytes], DecodedPage]) -> Iterator[DecodedPage]:
    tokens: set[str] = set()
    while True:
        page = caller.make(call, decode)
        yield page
        if not page.next_token:
            return
        if page.next_token in tokens:
            raise CallError(call.subject.gap(Reason.API_ERROR, "the pages went in a circle", "Try again later."))
        tokens.add(page.next_token)
        call = call.continued(page.next_token)
