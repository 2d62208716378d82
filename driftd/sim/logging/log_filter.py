"""The part of Logging's query language that the simulator takes. Anything else is a `ValueError`.

It has `FIELD="text"`, `FIELD:"substring"`, a list of texts such as `FIELD:("a" OR "b")`, comparisons of timestamps,
parentheses, `NOT`, `OR`, and `AND`, which may be left out. As in the real language, `OR` binds tighter than `AND`.
"""

import operator
import re
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Any

from driftd.sim.messages import Body

Test = Callable[[Body], bool]

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\["\\])*"|[\w.]+|[<>]=|\S')
_FIELD = re.compile(r"logName|insertId|(?:protoPayload|resource|operation)(?:\.\w+)+")
_TIMES = ("timestamp", "receiveTimestamp")
_ORDERS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def parse(text: str) -> Test:
    tokens = deque(_TOKEN.findall(text))
    if not tokens:
        return lambda _: True
    test = _all_of(tokens)
    if tokens:
        raise ValueError(f"unexpected {tokens[0]}")
    return test


def _all_of(tokens: deque[str]) -> Test:
    tests = [_any_of(tokens)]
    while tokens and tokens[0] != ")":
        _skip(tokens, "AND")
        tests.append(_any_of(tokens))
    return lambda entry: all(test(entry) for test in tests)


def _any_of(tokens: deque[str]) -> Test:
    tests = [_term(tokens)]
    while _skip(tokens, "OR"):
        tests.append(_term(tokens))
    return lambda entry: any(test(entry) for test in tests)


def _term(tokens: deque[str]) -> Test:
    if _skip(tokens, "NOT"):
        negated = _term(tokens)
        return lambda entry: not negated(entry)
    if _skip(tokens, "("):
        test = _all_of(tokens)
        _close(tokens)
        return test
    field, sign = _take(tokens), _take(tokens)
    if field in _TIMES and sign in _ORDERS:
        limit = datetime.fromisoformat(_text(tokens))
        if limit.tzinfo is None:
            raise ValueError(f"{field} needs a time with an offset")
        return lambda entry: field in entry and _ORDERS[sign](datetime.fromisoformat(entry[field]), limit)
    if not _FIELD.fullmatch(field) or sign not in ("=", ":"):
        raise ValueError(f"unsupported comparison {field} {sign}")
    keys, texts = field.split("."), _texts(tokens)
    if sign == "=":
        return lambda entry: _value(entry, keys) in texts
    pattern = re.compile("|".join(map(re.escape, texts)), re.IGNORECASE)
    return lambda entry: isinstance(value := _value(entry, keys), str) and bool(pattern.search(value))


def _texts(tokens: deque[str]) -> list[str]:
    if not _skip(tokens, "("):
        return [_text(tokens)]
    texts = [_text(tokens)]
    while _skip(tokens, "OR"):
        texts.append(_text(tokens))
    _close(tokens)
    return texts


def _text(tokens: deque[str]) -> str:
    token = _take(tokens)
    if token == '"' or not token.startswith('"'):
        raise ValueError(f"expected a quoted text, not {token}")
    return re.sub(r"\\(.)", r"\1", token[1:-1])


def _close(tokens: deque[str]) -> None:
    if not _skip(tokens, ")"):
        raise ValueError("expected )")


def _take(tokens: deque[str]) -> str:
    if not tokens:
        raise ValueError("unexpected end")
    return tokens.popleft()


def _skip(tokens: deque[str], token: str) -> bool:
    return bool(tokens and tokens[0] == token and tokens.popleft())


def _value(value: Any, keys: list[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
