"""Reads a script into the commands of `tree`, in one pass. Whether it is valid is for Bash to say."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.scripts.tree import (
    DECLARATIONS,
    Assignment,
    Command,
    Problem,
    Redirect,
    Script,
    Text,
    Word,
)
from runner_resolver.scripts.words import Unreadable, WordReader

_WORD_END = r"(?![^ \t\n;&|<>()])"
_BLANKS = re.compile(r"(?:[ \t]+|\\\n)*(#.*)?")
_OPENER = re.compile(rf"(?:if|while|until|for|select|case|function|coproc|time|!|\{{|\[\[){_WORD_END}|\(")
_CLOSER = re.compile(rf"(?:then|elif|else|fi|do|done|esac|\}}){_WORD_END}|\)|;;&?|;&|\Z")
_OPERATOR = re.compile(r"&&|\|\||\|&?|&|;(?![;&])")
_REDIRECT = re.compile(r"(?a)(?:\d+|\{\w+\})?(?:<<[<-]?|<[&>]|>[>&|]|[<>](?!\())|&>>?")
_ASSIGNED = re.compile(r"(?a)[A-Za-z_]\w*(?=\+?=|\[(?:[^][\n]|\[[^][\n]*\])*\]\+?=)")
_PARENTHESES = re.compile(r"\([ \t]*\)")
_TEST_OPERATOR = re.compile(r"&&|\|\||[()]|[<>](?!\()|!(?=\()")
_TEST_END = re.compile(rf"\]\]{_WORD_END}")
_IN = re.compile(rf"in{_WORD_END}")
_COPROCESS_NAME = re.compile(r"\w+[ \t]+(?=[{(])")
_LINE = re.compile(r"(.*)\n?")
_JOINED_LINE = re.compile(r"((?:[^\\\n]|\\[\s\S]?)*)\n?")
_LIKE_COMMENT = re.compile(r"(?<!\S)#.*")
_ARM_ENDS = (";;", ";&", ";;&")


def parse(text: str) -> Script:
    # All that is made here stays, so the garbage collector would only go through it again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _Reader(text).script()
    finally:
        if was_collecting:
            gc.enable()
            gc.collect(1)  # This makes the tree old in one pass, where it would take two.


def read(path: str) -> Script:
    """Read a file as its author meant it, even with CRLF. One that cannot be read has no commands."""
    try:
        return parse_cached(text_of(path).replace("\r\n", "\n").removeprefix("\ufeff"))
    except InvalidFile as error:
        return Script("", [], [], Problem(1, error.problem))


# Several checks read each script, and most scripts source one long library.
parse_cached = lru_cache(512)(parse)


class _Reader(WordReader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._commands: list[Command] = []
        self._comments: list[range] = []
        self._parent: Command | None = None
        # The here-documents whose text starts on the next line.
        self._waiting: list[tuple[Command, Redirect]] = []
        # How many of the commands are on outermost lines that have been read to their end.
        self._whole = 0

    def script(self) -> Script:
        try:
            self._list("")
        except Unreadable as error:
            rest = _LIKE_COMMENT.finditer(self.text, self.at)
            comments = [*self._comments, *(range(*found.span()) for found in rest)]
            return Script(
                self.text, self._commands[: self._whole], comments, Problem(self.line(), str(error))
            )
        return Script(self.text, self._commands, self._comments, None)

    def substituted_commands(self, closer: str) -> list[Command]:
        outer, self._waiting = self._waiting, []
        with self._new("$(") as command:
            self._list(closer)
        if command.parent:
            command.parent.substitutions.append(command)
        outer += self._waiting
        self._waiting = outer
        return command.body

    @contextmanager
    def _new(self, keyword: str) -> Iterator[Command]:
        """Start a command. Those that are read within the block are inside it."""
        command = Command(keyword, self.line(), self.at, self._parent)
        self._commands.append(command)
        if self._parent and keyword != "$(":
            self._parent.body.append(command)
        self._parent = command
        with self.nested():
            yield command
        self._parent, command.last_line = command.parent, self.line()

    def _skip_blanks(self) -> None:
        if (found := self.take(_BLANKS)) and found[1]:
            self._comments.append(range(*found.span(1)))

    def _skip_lines(self) -> None:
        self._skip_blanks()
        while self.skip("\n"):
            self._here_documents()
            self._skip_blanks()

    def _list(self, *closers: str) -> str:
        """Read commands up to one of the closers, and return that. The empty one is the end of the text."""
        last: Command | None = None
        while True:
            self._skip_lines()
            if last and not last.parent and last.ended_by == "\n":
                self._whole = len(self._commands)
            if closer := self.take(_CLOSER):
                if closer[0] not in closers:
                    raise Unreadable(f"{closers[-1]} is missing" if closers[-1] else f"{closer[0]} is stray")
                return closer[0]
            command = self._command()
            if last:
                _join(last, command)
            last = command
            self._end(command)

    def _end(self, command: Command) -> None:
        self._skip_blanks()
        command.last_line = self.line()
        if operator := self.take(_OPERATOR):
            command.ended_by = operator[0]
        elif self.sees("\n") or self.at == self.end:
            command.ended_by = "\n"
        elif not self.peek(_CLOSER):
            raise Unreadable("a command goes on after its end")

    def _command(self) -> Command:
        opener = self.peek(_OPENER)
        with self._new(opener[0] if opener else "") as command:
            if not opener:
                self._simple(command)
            elif expression := self.arithmetic():
                command.keyword, command.words = "((", [expression]
            else:
                self.at = opener.end()
                self._skip_blanks()
                self._compound(command)
            while self._redirect(command):
                pass
        return command

    def _simple(self, command: Command) -> None:
        takes_assignments = True
        while True:
            if self._redirect(command):
                continue
            if takes_assignments and (name := self.take(_ASSIGNED)):
                command.assignments.append(self._assignment(name))
                continue
            word = self.word()
            if not word.written:
                break
            command.words.append(word)
            takes_assignments = command.words[0].written in DECLARATIONS
        if len(command.words) == 1 and self.peek(_PARENTHESES):
            command.keyword = "function"
            self._function_body()
        elif command.words:
            command.name = command.words[0].text
        elif not (command.assignments or command.redirects):
            raise Unreadable("a command is missing")

    def _assignment(self, name: re.Match[str]) -> Assignment:
        subscript = self.bracketed("[", "]") if self.sees("[") else None
        appends = self.skip("+")
        self.expect("=")
        start, line = self.at, self.line()
        if not self.skip("("):
            return Assignment(name[0], name.start(), subscript, appends, self.word(), None)
        elements = []
        self._skip_lines()
        while not self.skip(")"):
            elements.append(self._needed_word())
            self._skip_lines()
        value = Word([], self.text[start : self.at], line, start)
        return Assignment(name[0], name.start(), subscript, appends, value, elements)

    def _needed_word(self, is_regex: bool = False) -> Word:
        word = self.word(is_regex)
        if not word.written:
            raise Unreadable("a word is missing")
        return word

    def _redirect(self, command: Command) -> bool:
        self._skip_blanks()
        if not (operator := self.take(_REDIRECT)):
            return False
        self._skip_blanks()
        command.redirects.append(Redirect(operator[0], self._needed_word()))
        if operator[0].lstrip("0123456789") in ("<<", "<<-"):
            self._waiting.append((command, command.redirects[-1]))
        return True

    def _here_documents(self) -> None:
        waiting, self._waiting, parent = self._waiting, [], self._parent
        for command, redirect in waiting:
            is_quoted = any(isinstance(part, Text) and part.is_quoted for part in redirect.target.parts)
            indent, delimiter = "\t" if redirect.operator.endswith("-") else "", redirect.target.text
            lines = (_LINE if is_quoted else _JOINED_LINE).finditer(self.text, self.at, self.end)
            last = next(line for line in lines if line[1].lstrip(indent) == delimiter or not line[0])
            self._parent = command
            redirect.here_document = self.here_document(last.start(), is_quoted)
            self.at = last.end()
        self._parent = parent

    def _compound(self, command: Command) -> None:
        """Read what follows the keyword."""
        keyword = command.keyword
        if keyword in ("{", "("):
            self._list("}" if keyword == "{" else ")")
        elif keyword in ("!", "time", "coproc"):
            if keyword == "coproc":
                self.take(_COPROCESS_NAME)
            self._command()
        elif keyword == "if":
            self._if()
        elif keyword in ("while", "until"):
            self._clause(self._list("do"), "done")
        elif keyword in ("for", "select"):
            self._for(command)
        elif keyword == "case":
            self._case(command)
        elif keyword == "[[":
            self._test(command)
        else:
            command.words.append(self._needed_word())
            self._skip_blanks()
            self._function_body()

    def _clause(self, keyword: str, *closers: str) -> str:
        before = self._parent.body[-1:] if self._parent else []
        with self._new(keyword) as clause:
            for command in before:
                command.following = clause
            return self._list(*closers)

    def _if(self) -> None:
        followers = {"then": ("elif", "else", "fi"), "elif": ("then",), "else": ("fi",)}
        keyword = self._list("then")
        while keyword != "fi":
            keyword = self._clause(keyword, *followers[keyword])

    def _for(self, command: Command) -> None:
        command.words.append(self.arithmetic() or self._needed_word())
        self._skip_lines()
        if self.peek(_IN):
            while (word := self.word()).written:
                command.words.append(word)
                self._skip_blanks()
        self.skip(";")
        self._skip_lines()
        if self.skip("{"):
            self._clause("do", "}")
        else:
            self.expect("do")
            self._clause("do", "done")

    def _case(self, command: Command) -> None:
        command.words.append(self._needed_word())
        self._skip_lines()
        self.expect("in")
        self._skip_lines()
        while not ((closer := self.peek(_CLOSER)) and closer[0] == "esac"):
            with self._new("arm") as arm:
                self.skip("(")
                while not arm.words or self.skip("|"):
                    self._skip_blanks()
                    arm.words.append(self._needed_word())
                    self._skip_blanks()
                self.expect(")")
                arm.ended_by = self._list(*_ARM_ENDS, "esac")
            if arm.ended_by == "esac":
                return
            self._skip_lines()
        self.expect("esac")

    def _test(self, command: Command) -> None:
        self._skip_lines()
        while not self.take(_TEST_END):
            is_regex, line = bool(command.words) and command.words[-1].written == "=~", self.line()
            is_pattern = bool(command.words) and command.words[-1].written in ("=", "==", "!=")
            if not (is_regex or is_pattern) and (found := self.take(_TEST_OPERATOR)):
                command.words.append(Word([Text(found[0], False)], found[0], line, found.start()))
            else:
                command.words.append(self._needed_word(is_regex))
            self._skip_lines()

    def _function_body(self) -> None:
        self.take(_PARENTHESES)
        self._skip_lines()
        self._command()


def _join(first: Command, second: Command) -> None:
    first.following = second
    if first.ended_by in ("|", "|&"):
        first.is_piped = second.is_piped = True
        second.after = first.after
    elif first.ended_by in ("&&", "||"):
        second.after = first.ended_by
