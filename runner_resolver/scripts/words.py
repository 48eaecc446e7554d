"""The half of the reader that reads words: quotes, expansions and the text of here-documents."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from runner_resolver.base.files import MAX_DEPTH
from runner_resolver.scripts.tree import Arithmetic, Command, Parameter, Part, Substitution, Text, Word

# What stands for itself in each kind of place.
_IN_WORD = re.compile(r"""[^ \t\n;&|<>()'"\\$`]+""")
_PLAIN_WORD = re.compile(rf"{_IN_WORD.pattern}(?=[ \t\n;])")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_IN_HERE_DOCUMENT = re.compile(r"[^\\$`]+")
_IN_BRACES = re.compile(r"""[^}'"\\$`]+""")
_IN_BRACKETS = re.compile(r"""[^][()'"\\$`]+""")

_SINGLE_QUOTED = re.compile(r"'([^']*)'")
_C_QUOTED = re.compile(r"(?s)\$'((?:[^'\\]|\\.)*)'")
_C_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))")
_C_LETTERS = dict(zip("abefnrtvE\\'\"?", "\a\b\x1b\f\n\r\t\v\x1b\\'\"?"))
_BACKTICKS = re.compile(r"(?s)`(?:[^`\\]|\\.)*`")
_BARE_PARAMETER = re.compile(r"(?a)\$([A-Za-z_]\w*|[\d@*#?$!-])")
_PARAMETER_START = re.compile(r"(?a)\$\{([#!](?=[\w@*]))?(\w+|[@*#?!-]|\$(?![({])|)")
_OPERATOR = re.compile(r":?[-=?+]|##?|%%?|/[/#%]?|\^\^?|,,?|[:@]|")
_PARENTHESIS = re.compile(r"""(?s)[()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")


class Unreadable(Exception):
    """The text is not Bash, as far as the reader knows it."""


class WordReader(ABC):
    """It reads `text` from `at` onward, and no further than `end`."""

    def __init__(self, text: str) -> None:
        self.text, self.at, self.end = text, 0, len(text)
        self._depth = 0
        self._counted_to, self._line = 0, 1

    @abstractmethod
    def substituted_commands(self, closer: str) -> list[Command]:
        """Read the commands of a substitution, and its `closer`."""

    def line(self) -> int:
        """Return the line of `at`, which never goes back."""
        self._line += self.text.count("\n", self._counted_to, self.at)
        self._counted_to = self.at
        return self._line

    def sees(self, start: str | tuple[str, ...]) -> bool:
        return self.text.startswith(start, self.at, self.end)

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at, self.end)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at, self.end):
            self.at = found.end()
        return found

    def skip(self, text: str) -> bool:
        is_there = self.sees(text)
        self.at += len(text) if is_there else 0
        return is_there

    def expect(self, text: str) -> None:
        if not self.skip(text):
            raise Unreadable(f"{text} is missing")

    @contextmanager
    def nested(self, end: int | None = None) -> Iterator[None]:
        """Go one level deeper, where the text may have an earlier end."""
        outer_end, self.end = self.end, self.end if end is None else end
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
        yield
        self._depth -= 1
        self.end = outer_end

    def word(self, is_regex: bool = False) -> Word:
        """Read a word, which is empty if none starts here. `is_regex` is for what follows `=~`."""
        start, line = self.at, self.line()
        if plain := self.take(_PLAIN_WORD):  # Most words need no more than this.
            return Word([Text(plain[0], False)], plain[0], line, start)
        parts = self._unquoted(_IN_WORD)
        while True:
            if self.sees(("<(", ">(")):
                parts.append(self._substitution(is_quoted=False))
            elif self.sees("(") and (is_regex or self.text.endswith(tuple("?*+@!"), start, self.at)):
                parts += [Text("(", False), *self.bracketed("(", ")").parts, Text(")", False)]
            elif is_regex and self.skip("|"):
                parts.append(Text("|", False))
            else:
                return Word(parts, self.text[start : self.at], line, start)
            parts += self._unquoted(_IN_WORD)

    def bracketed(self, opener: str, closer: str) -> Word:
        """Read a pair of brackets, and return what is between them, spaces and inner pairs included."""
        self.expect(opener)
        start, line, depth = self.at, self.line(), 0
        with self.nested():
            parts = self._unquoted(_IN_BRACKETS)
            while self.at < self.end and (depth or not self.sees(closer)):
                bracket = self.text[self.at]
                depth += (bracket == opener) - (bracket == closer)
                self.at += 1
                parts += [Text(bracket, False), *self._unquoted(_IN_BRACKETS)]
        word = Word(parts, self.text[start : self.at], line, start)
        self.expect(closer)
        return word

    def arithmetic(self) -> Word | None:
        """Read `(( ))`, unless what starts here is one subshell in another, as in `((a); b)`."""
        if not self.sees("(("):
            return None
        depth = 0
        for found in _PARENTHESIS.finditer(self.text, self.at + 1, self.end):
            depth += (found[0] == "(") - (found[0] == ")")
            if depth == 0:
                if not self.text.startswith(")", found.end(), self.end):
                    return None
                break
        self.expect("(")
        expression = self.bracketed("(", ")")
        self.expect(")")
        return expression

    def here_document(self, end: int, is_quoted: bool) -> Word:
        start, line = self.at, self.line()
        with self.nested(end):
            written = self.text[start:end]
            parts = [Text(written, True)] if is_quoted else self._quoted(_IN_HERE_DOCUMENT, "$`\\")
        self.at = end
        return Word(list(parts), written, line, start)

    def _unquoted(self, plain: re.Pattern[str]) -> list[Part]:
        parts: list[Part] = []
        while self.at < self.end:
            if found := self.take(plain):
                parts.append(Text(found[0], False))
            elif self.text[self.at] not in "'\"\\$`":
                break
            elif self.skip('"') or self.skip('$"'):
                parts += self._quoted(_IN_QUOTES, '$`\\"') or [Text("", True)]
                self.expect('"')
            elif self.sees(("'", "$'")):
                parts.append(self._single_quoted())
            elif not self.sees("\\"):
                parts.append(self._expansion(is_quoted=False))
            elif not self.skip("\\\n"):
                self.at = min(self.at + 2, self.end)
                parts.append(Text(self.text[self.at - 1], True))
        return parts

    def _quoted(self, plain: re.Pattern[str], escapable: str) -> list[Part]:
        parts: list[Part] = []
        while self.at < self.end:
            if found := self.take(plain):
                parts.append(Text(found[0], True))
            elif self.sees(("$", "`")):
                parts.append(self._expansion(is_quoted=True))
            elif self.skip("\\\n"):
                continue
            elif self.skip("\\"):
                self.at += self.sees(tuple(escapable))
                parts.append(Text(self.text[self.at - 1], True))
            else:
                break
        return parts

    def _single_quoted(self) -> Text:
        if found := self.take(_SINGLE_QUOTED):
            return Text(found[1], True)
        if found := self.take(_C_QUOTED):
            return Text(_C_ESCAPE.sub(_unescaped, found[1]), True)
        raise Unreadable("a ' is never closed")

    def _expansion(self, is_quoted: bool) -> Part:
        start, line = self.at, self.line()
        if found := self.take(_BARE_PARAMETER):
            return Parameter(found[1], line, found[0], is_quoted)
        if found := self.take(_PARAMETER_START):
            subscript = self.bracketed("[", "]") if self.sees("[") else None
            operator = self.take(_OPERATOR)
            operand = self._operand()
            written, prefix = self.text[start : self.at], found[1] or ""
            return Parameter(
                found[2],
                line,
                written,
                is_quoted,
                prefix,
                subscript,
                operator[0] if operator else "",
                operand,
            )
        if self.sees("`"):
            return self._backticks(is_quoted)
        self.expect("$")
        if expression := self.bracketed("[", "]") if self.sees("[") else self.arithmetic():
            return Arithmetic(expression, self.text[start : self.at], is_quoted)
        if not self.sees("("):
            return Text("$", is_quoted)
        self.at = start
        return self._substitution(is_quoted)

    def _operand(self) -> Word | None:
        start, line = self.at, self.line()
        with self.nested():
            parts = self._unquoted(_IN_BRACES)
        operand = Word(parts, self.text[start : self.at], line, start)
        self.expect("}")
        return operand if parts else None

    def _substitution(self, is_quoted: bool) -> Substitution:
        start = self.at
        self.at += len("$(")
        commands = self.substituted_commands(")")
        return Substitution(commands, self.text[start : self.at], is_quoted)

    def _backticks(self, is_quoted: bool) -> Substitution:
        """They are read in place, so escaped backticks within them count as text."""
        if not (found := self.peek(_BACKTICKS)):
            raise Unreadable("a ` is never closed")
        self.expect("`")
        with self.nested(found.end() - 1):
            commands = self.substituted_commands("")
        self.expect("`")
        return Substitution(commands, found[0], is_quoted)


def _unescaped(escape: re.Match[str]) -> str:
    hexadecimal, octal, letter = escape.groups()
    if letter:
        return _C_LETTERS.get(letter, escape[0])
    return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))
