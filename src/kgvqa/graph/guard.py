"""Admits one reading Cypher statement and nothing else.

Ladybug's read-only mode still reads and overwrites files, so the check has to be made on the text. What the
engine gets is the text that was checked, without its comments, so that the two cannot disagree about those.
"""

import re

from kgvqa.errors import InputError

MAX_LENGTH = 100_000

_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\r\n]*|/\*.*?\*/)
      | (?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<quoted>`[^`]*`)
      | (?P<number>(?:\d+\.\d+|\d+)(?:[eE][+-]?\d+)?(?![A-Za-z0-9_]))
      | (?P<word>[A-Za-z_][A-Za-z0-9_]*)
      | (?P<unclear>['"`\\\d\x00]|/\*)
      | (?P<mark>.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_OPENERS = frozenset({"MATCH", "OPTIONAL", "UNWIND", "WITH", "RETURN", "CALL"})
# The clauses that can follow a reading one, on either engine. Other commands can only open a statement.
_FORBIDDEN = frozenset(
    {
        "CREATE",
        "INSERT",
        "MERGE",
        "SET",
        "REMOVE",
        "DELETE",
        "DETACH",
        "FOREACH",
        "LOAD",
        "COPY",
        "CALL",
        "USE",
    }
    | {"SHOW", "TERMINATE", "TRANSACTIONS"}
)
# Other dotted names belong to plug-ins such as APOC, whose functions can run Cypher or read files.
_BUILT_IN_NAMESPACES = frozenset(
    {"date", "datetime", "localdatetime", "localtime", "time", "duration", "point", "vector"}
)


def checked_statement(cypher: str) -> str:
    if len(cypher) > MAX_LENGTH:
        raise InputError(f"The statement is longer than {MAX_LENGTH:,} characters. Shorten it.")
    if "\\u" in cypher.lower():  # Neo4j expands these before it looks for quotes.
        raise InputError("`query` takes no \\u escapes. Type the character itself.")
    pieces = [(token.lastgroup, token[0]) for token in _TOKEN.finditer(cypher)]
    while pieces and (pieces[-1][0] == "space" or pieces[-1][1] == ";"):
        pieces.pop()
    tokens = [piece for piece in pieces if piece[0] != "space"]
    if not tokens or tokens[0][1].upper() not in _OPENERS:
        raise _refusal("the statement must start with MATCH, OPTIONAL MATCH, UNWIND, WITH or RETURN")
    for position in range(len(tokens)):
        _check(tokens, position)
    return "".join(" " if kind == "space" else text for kind, text in pieces).strip()


def _check(tokens: list[tuple[str | None, str]], position: int) -> None:
    def at(offset: int) -> tuple[str | None, str]:
        return tokens[position + offset] if 0 <= position + offset < len(tokens) else (None, "")

    kind, text = at(0)
    before, after = at(-1)[1], at(1)[1]
    is_property = before == "." and at(-2)[0] in ("word", "quoted")
    if kind == "unclear":
        raise InputError(f"Cannot read the statement at {text + after[:20]!r}. Check its quotes and spaces.")
    if text == ";":
        raise _refusal("give one statement at a time")
    if kind == "word" and text.upper() in _FORBIDDEN:
        is_name = after in (":", "]", ")", "}", "|", ",") or (before, after) == (":", "{")  # No clause goes on so.
        is_subquery = text.upper() == "CALL" and after in ("{", "(")
        if not (is_property or is_name or is_subquery):
            raise _refusal(f"{text.upper()} is not allowed; if that is a name of yours, put it in backticks")
    if after == "(" and kind in ("word", "quoted") and (is_property or kind == "quoted"):
        root = 0
        while at(root - 1)[1] == ".":
            root -= 2
        if at(root)[1].lower() not in _BUILT_IN_NAMESPACES:
            raise _refusal("functions of extensions are not allowed")


def _refusal(reason: str) -> InputError:
    return InputError(f"`query` only reads the graph: {reason}.")
