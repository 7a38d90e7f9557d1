"""How names and states are spelt in a program."""

import re

from bayesdsl.model.references import Reference, Twin

RESERVED_WORDS = frozenset({"not", "and", "or", "in", "otherwise"})
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_ESCAPED = re.compile(r"\\(?:u\{((?:10)?[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}|([\\\"`ntr]))")


def is_plain_name(text: str) -> bool:
    return text.isidentifier() and text not in RESERVED_WORDS


def quoted(text: str, mark: str = '"') -> str:
    def escaped(character: str) -> str:
        if character == mark:
            return "\\" + mark
        if character in _ESCAPES:
            return _ESCAPES[character]
        return character if character.isprintable() else f"\\u{{{ord(character):x}}}"

    return mark + "".join(map(escaped, text)) + mark


def unquoted(text: str) -> str:
    """The content of a string or a backticked name. A backslash before anything else stays."""

    def character(match: re.Match[str]) -> str:
        if match[1]:
            code = int(match[1], 16)
            return match[0] if 0xD800 <= code <= 0xDFFF else chr(code)
        return {"n": "\n", "t": "\t", "r": "\r"}.get(match[2], match[2])

    return _ESCAPED.sub(character, text[1:-1])


def spell_name(name: str) -> str:
    """A declared name as a program writes it."""
    return name if is_plain_name(name) else quoted(name, "`")


def spell_variable(name: str) -> str:
    """Like `spell_name`, for a name that may be a step such as `rain[3]`."""
    if isinstance(name, Twin):
        return spell_variable(name.name)
    if isinstance(name, Reference):
        return spell_name(name.name) + name[len(name.name) :]
    return spell_name(name)


def spell_state(state: str) -> str:
    return state if is_plain_name(state) or _PLAIN_NUMBER.fullmatch(state) else quoted(state)
