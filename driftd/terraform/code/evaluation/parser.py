"""Parse the text of one expression, when its value is first needed.

tree-sitter only finds where an expression starts and ends. Its own tree nests chained conditions the wrong way, drops
the spaces in a template, and does not cover the templates in a JSON file.
"""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

_SPACE = re.compile(r"(?:\s|#.*|//.*|/\*(?s:.*?)\*/)*+")
_SPACE_IN_A_LINE = re.compile(r"(?:[ \t\r]|#.*|//.*|/\*(?s:.*?)\*/)*+")
_TOKEN = re.compile(
    r"[^\W\d][\w-]*(?:::[\w-]+)*|\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|<<-?[\w-]+\r?\n|\.\.\.|[=!<>]=|=>|&&|\|\||(?s:.)|$"
)
_QUOTED_TEXT = re.compile(r'(?:\\.|\$\$\{|%%\{|(?![$%]\{)[^"\\])*+')
_BARE_TEXT = re.compile(r"(?:\$\$\{|%%\{|(?![$%]\{).)*+", re.S)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?")
_KEYWORDS = {"true": True, "false": False, "null": None}
_LEVELS = ("||", "&&", "== !=", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}


class Node(NamedTuple):
    kind: str
    at: int
    """The node starts at this offset in the expression's text."""
    args: tuple[Any, ...] = ()


@lru_cache(maxsize=4096)
def parse(text: str, *, is_template: bool = False) -> Node:
    """Return the expression's tree. What this parser does not understand becomes a node of the kind ``unknown``."""
    parser = _Parser(text)
    try:
        node = parser.template(is_quoted=False) if is_template else parser.expression()
        parser.expect("")
    except (ValueError, LookupError):
        return Node("unknown", 0)
    return node


def number(text: str) -> int | Fraction:
    """Raises ValueError."""
    if not _NUMBER.fullmatch(text) or (not (value := Fraction(text)) and text.startswith("-")):
        raise ValueError
    return int(value) if value.denominator == 1 else value


def normalised(text: str) -> str:
    """Terraform keeps every string in this form."""
    return unicodedata.normalize("NFC", text)


class _Parser:
    def __init__(self, text: str, at: int = 0) -> None:
        self._text, self._at, self._space = text, at, _SPACE

    def _match(self, pattern: re.Pattern[str]) -> str:
        return match[0] if (match := pattern.match(self._text, self._at)) else ""

    def _peek(self) -> str:
        self._at += len(self._match(self._space))
        return self._match(_TOKEN)

    def _next(self) -> str:
        token = self._peek()
        self._at += len(token)
        return token

    def _accept(self, *tokens: str) -> bool:
        return self._peek() in tokens and bool(self._next())

    def expect(self, *tokens: str) -> None:
        if self._next() not in tokens:
            raise ValueError

    def expression(self) -> Node:
        node = self._operation(0)
        if not self._accept("?"):
            return node
        if_true = self.expression()
        self.expect(":")
        return Node("condition", node.at, (node, if_true, self.expression()))

    def _operation(self, level: int) -> Node:
        node = self._steps(self._term())
        while (own := _PRECEDENCE.get(self._peek(), -1)) >= level:
            node = Node("operation", node.at, (self._next(), node, self._operation(own + 1)))
        return node

    def _term(self) -> Node:
        token = self._next()
        at = self._at - len(token)
        if token in ("!", "-"):
            return Node("operation", at, (token, self._steps(self._term())))
        if token in ("(", "[", "{"):
            return self._bracketed(token, at)
        if token == '"':
            return self.template(is_quoted=True)
        if token.startswith("<<"):
            return self._heredoc(token, at)
        if token in _KEYWORDS or token[0].isdecimal():
            return Node("literal", at, (_KEYWORDS[token] if token in _KEYWORDS else number(token),))
        if not token[0].isidentifier():
            raise ValueError
        if not self._accept("("):
            return Node("name", at, (token,))
        outer, self._space = self._space, _SPACE
        arguments, is_spread = self._list(")")
        self._space = outer
        return Node("call", at, (token, arguments, is_spread))

    def _bracketed(self, opening: str, at: int) -> Node:
        outer, self._space = self._space, _SPACE
        if opening == "(":
            node = self.expression()
            self.expect(")")
        elif self._accept("for"):
            node = self._for(at, is_object=opening == "{")
        else:
            node = Node("tuple", at, self._list("]")[0]) if opening == "[" else self._object(at)
        self._space = outer
        return node

    def _list(self, closing: str) -> tuple[tuple[Node, ...], bool]:
        items, is_spread = [], False
        while not self._accept(closing):
            items.append(self.expression())
            is_spread = self._accept("...")
            self._accept(",")
        return tuple(items), is_spread

    def _object(self, at: int) -> Node:
        pairs = []
        while not self._accept("}"):
            is_bare, self._space = self._peek() != "(", _SPACE_IN_A_LINE
            start, key = self._peek(), self.expression()
            if is_bare and (key.kind == "name" or (key.kind == "literal" and start in _KEYWORDS)):
                key = Node("literal", key.at, (normalised(start),))
            self.expect("=", ":")
            pairs.append((key, self.expression()))
            self._space = _SPACE
            self._accept(",")
        return Node("object", at, tuple(pairs))

    def _loop(self) -> tuple[list[str], Node]:
        names = [self._next()]
        names = [*names, self._next()] if self._accept(",") else ["", *names]
        self.expect("in")
        return names, self.expression()

    def _for(self, at: int, *, is_object: bool) -> Node:
        names, collection = self._loop()
        self.expect(":")
        key, value = None, self.expression()
        if is_object:
            self.expect("=>")
            key, value = value, self.expression()
        is_grouped = self._accept("...")
        condition = self.expression() if self._accept("if") else None
        self.expect("}" if is_object else "]")
        return Node("for", at, (names, collection, key, value, condition, is_grouped))

    def _steps(self, node: Node, openings: tuple[str, ...] = (".", "[")) -> Node:
        """Parse the attributes, indices and splats after a term. A splat calls each of its elements ``*``."""
        while (opening := self._peek()) in openings:
            at = self._at
            self._next()
            if self._accept("*"):
                if opening == "[":
                    self.expect("]")
                each = self._steps(Node("name", at, ("*",)), (".",) if opening == "." else openings)
                node = Node("splat", at, (node, each))
            elif opening == "[":
                outer, self._space = self._space, _SPACE
                node = Node("index", at, (node, self.expression()))
                self.expect("]")
                self._space = outer
            elif (name := self._next())[0].isdecimal():
                for index in name.split("."):
                    node = Node("index", at, (node, Node("literal", at, (int(index),))))
            else:
                node = Node("attribute", at, (node, normalised(name)))
        return node

    def template(self, *, is_quoted: bool) -> Node:
        """Parse up to the closing quote, or the end. Directives and `~` make a template unknown."""
        outer, self._space, at = self._space, _SPACE, self._at
        parts, is_simple = [], True
        while True:
            if text := self._match(_QUOTED_TEXT if is_quoted else _BARE_TEXT):
                is_simple &= "$$${" not in text and "%%%{" not in text
                plain = text.replace("$${", "${").replace("%%{", "%{")
                plain = _ESCAPE.sub(_unescaped, plain) if is_quoted else plain
                parts.append(Node("literal", at, (normalised(plain),)))
            self._at += len(text)
            if (opening := self._text[self._at : self._at + 2]) not in ("${", "%{"):
                break
            self._at += 2
            is_simple &= not self._accept("~") and opening == "${"
            if opening == "${" or (word := self._next()) == "if":
                parts.append(self.expression())
            elif word == "for":
                parts.append(self._loop()[1])
            is_simple &= not self._accept("~")
            self.expect("}")
        if is_quoted:
            self.expect('"')
        self._space = outer
        inner = tuple(parts) or (Node("literal", at, ("",)),)
        if not is_simple:
            return Node("unknown", at, inner)
        return Node("template", at, inner) if inner[1:] else inner[0]

    def _heredoc(self, opening: str, at: int) -> Node:
        word = re.escape(opening.lstrip("<-").strip())
        end = re.compile(rf"^[ \t]*{word}[ \t\r]*$", re.M).search(self._text, self._at)
        if not end:
            raise ValueError
        body, self._at = self._text[self._at : end.start()], end.end()
        # Git may have changed the line ends since the apply. Lines inside `${}` do not count towards the indentation.
        if "\r" in body or any(line.count("{") > line.count("}") and "${" in line for line in body.split("\n")):
            return Node("unknown", at)
        if opening.startswith("<<-"):
            indent = min(map(len, re.findall(r"^[^\S\n]*+(?=\S)", body, re.M)), default=0)
            body = re.sub(rf"^(?=.*\S).{{{indent}}}", "", body, flags=re.M)
        return _Parser(" " * at + body, at).template(is_quoted=False)


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if match[1][1:] else _ESCAPED[match[1]]
