"""The command line. Importing argparse would take longer than a whole lookup does."""

from __future__ import annotations

from runner_resolver.base.errors import UsageError, alternatives, did_you_mean
from runner_resolver.cli.command_table import COMMANDS, JOB_OPTIONS, OPTIONS, SELECTING, SYNONYMS
from runner_resolver.cli.invocation import Arguments
from runner_resolver.lookup.job import FLAGS, OFF, SWITCHES

_SWITCH_VALUES = {FLAGS[name]: on for name, on in SWITCHES.items() if name in FLAGS}


class CommandLine(Arguments):
    """Options may stand anywhere. What was read before an error stays, to choose how to report it."""

    def parse(self, words: list[str]) -> None:
        try:
            self._read(words[::-1])
        finally:
            self._take_command()
        if not (self.has("--help") or self.has("--version")):
            self._check()

    def _read(self, pending: list[str]) -> None:
        while pending:
            word = pending.pop()
            if word == "--":
                self.operands += pending[::-1]
                return
            if not word.startswith("-") or word == "-":
                self.operands.append(word)
                continue
            flag, equals, value = word.partition("=")
            flag = SYNONYMS.get(flag, flag)
            if "--" + flag.removeprefix("--no-") in _SWITCH_VALUES and not equals:
                flag = "--" + flag.removeprefix("--no-")
                value = OFF[_SWITCH_VALUES[flag]]
            elif flag not in OPTIONS:
                raise UsageError(f"unknown option {flag}{did_you_mean(flag, OPTIONS)}")
            elif flag in _SWITCH_VALUES:
                if not equals:
                    value = pending.pop() if pending[-1:] in (["true"], ["false"], ["1"], ["0"]) else "1"
                on = _SWITCH_VALUES[flag]
                value = {"true": on, "1": on, "false": OFF[on], "0": OFF[on]}.get(value, value)
            elif OPTIONS[flag][0] is None:
                if equals:
                    raise UsageError(f"{flag} takes no value")
            elif not equals:
                if not pending or pending[-1].startswith("--"):
                    raise UsageError(f"{flag} needs a value: {flag} {OPTIONS[flag][0]}")
                value = pending.pop()
            self.options.setdefault(flag, []).append(value)

    def _take_command(self) -> None:
        if self.operands[:1] == ["help"]:
            self.options[f"--{self.operands.pop(0)}"] = [""]
        for length in (2, 1):
            if command := COMMANDS.get(" ".join(self.operands[:length])):
                self.command = command
                del self.operands[:length]
                return

    def _check(self) -> None:
        if self.command is None and self.operands:
            is_group = any(name.startswith(f"{self.operands[0]} ") for name in COMMANDS)
            name = " ".join(self.operands[: 2 if is_group else 1])
            raise UsageError(f"unknown command {name!r}{alternatives(name, COMMANDS)}")
        if self.command is None and not self.options:
            raise UsageError("no command; --help lists them")
        # The reference resolver has flags but no commands.
        command = self.command = self.command or COMMANDS["model"]

        allowed = ["--config", "--format", *command.options]
        allowed += [*SELECTING, *JOB_OPTIONS] if command.takes_job else []
        for flag in self.options:
            if flag not in allowed:
                raise UsageError(f"{command.name} has no option {flag}{did_you_mean(flag, allowed)}")
        if self.format not in command.formats:
            hint = alternatives(self.format, command.formats)
            raise UsageError(f"{command.name} has no --format {self.format!r}{hint}")
        required = [operand for operand in command.operands if not operand.startswith("[")]
        if len(self.operands) < len(required):
            raise UsageError(f"{command.name} needs {' '.join(required)}; see `{command.name} --help`")
        if len(self.operands) > len(command.operands) and "..." not in "".join(command.operands):
            raise UsageError(
                f"unexpected argument {self.operands[len(command.operands)]!r} for {command.name}"
            )
