"""Holds what a job gives an engine to what that engine's release declares."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.config.sections import Engine, EngineProgram
from runner_resolver.engines import revisions
from runner_resolver.engines.cache import Release, Source, Wanted
from runner_resolver.engines.flags import Objection, Parser, objection
from runner_resolver.engines.server import GivenFlag, Server

# A job with more unknown flags than both of these may say more about our reading than about the job.
_FEW_FLAGS = 4
_SHARE_UNKNOWN = 1 / 3


def wanted_by(server: Server) -> list[Wanted]:
    """Return the engine's source, and then that of the program's own parser, if it has one."""
    engine, program = server.engine, server.program
    if not (named := revisions.of_image(engine, server.image)):
        raise NoAnswer(f"this image names no release or commit of {engine.name}")
    parsers = tuple(dict.fromkeys(_files(engine, one) for one in engine.programs))
    wanted = [
        Wanted(Source(engine.repository, engine.package, parsers, engine.variable_prefix), tuple(named))
    ]
    if program.repository:
        source = Source(program.repository, program.package, (program.parser,), engine.variable_prefix)
        wanted.append(Wanted(source, tuple(revisions.of_pin(server.pin))))
    return wanted


def judge(
    server: Server, releases: Mapping[Wanted, Release | str], is_read_by_job: Callable[[str], bool]
) -> Iterator[Finding]:
    """A finding without a path is about the job's image."""
    try:
        yield from _judge(server, releases, is_read_by_job)
    except NoAnswer as error:
        yield not_checked(str(error))


def _judge(
    server: Server, releases: Mapping[Wanted, Release | str], is_read_by_job: Callable[[str], bool]
) -> Iterator[Finding]:
    engine, program = server.engine, server.program
    release, *others = (releases[one] for one in wanted_by(server))
    if isinstance(release, str):
        raise NoAnswer(f"{engine.name} {release}")
    version = f"{engine.name} {release.revision.name}"
    doubt = _doubt_of_build(server, release)
    if doubt:
        yield not_checked(f"{doubt}, so flags were held to {version} instead, and variables to nothing")
    elif release.variables:
        yield from _dead_variables(server, version, [release, *others], is_read_by_job)
    elif engine.variable_prefix:
        yield not_checked(f"no variable that starts with {engine.variable_prefix} was found in {version}")

    own_flags = () if program.repository else program.known_flags
    parsers = [_parser(version, release, _files(engine, program), [*engine.known_flags, *own_flags])]
    for other in others:
        first, doubt_of_pin = _own_parser(program, other)
        parsers = [*first, *parsers]
        if doubt_of_pin:
            yield not_checked(f"{doubt_of_pin}, so no flag of its workers counts as an error")
        doubt = doubt or doubt_of_pin
    yield from _flags(server, parsers, version, doubt)
    for one in server.hidden:
        message = "only a run could tell which flags this line adds"
        yield rules.ENGINE_UNASKED.found(message, one.path, one.line)


def not_checked(reason: str) -> Finding:
    return rules.ENGINE_UNASKED.found(reason, values=reason)


def _files(engine: Engine, program: EngineProgram) -> tuple[str, ...]:
    return engine.parser if program.repository else (*engine.parser, *program.parser)


def _doubt_of_build(server: Server, release: Release) -> str:
    """Say why the release may not be what the job runs."""
    if server.installer:
        return f"{os.path.basename(server.installer)} installs another build of {server.engine.name}"
    return "" if release.revision.is_exact else "the image's exact source cannot be had"


def _parser(version: str, release: Release, files: tuple[str, ...], known_flags: Sequence[str]) -> Parser:
    parser = release.parsers[files]
    if isinstance(parser, str):
        raise NoAnswer(f"the parser of {version} was not understood: {parser}")
    if lacking := [name for name in known_flags if f"--{name}" not in parser.flags]:
        raise NoAnswer(f"the parser of {version} was not understood: it seems to lack --{lacking[0]}")
    return parser


def _own_parser(program: EngineProgram, release: Release | str) -> tuple[list[Parser], str]:
    """Return the program's own parser if it can be had, and why it may not be the one that runs."""
    if isinstance(release, str):
        return [], f"{program.command} has flags of its own, and {release}"
    version = f"{program.command} {release.revision.name}"
    try:
        parser = _parser(version, release, program.parser, program.known_flags)
    except NoAnswer as error:
        return [], str(error)
    return [parser], "" if release.revision.is_exact else f"{version} stands in for the job's own build of it"


def _flags(server: Server, parsers: Sequence[Parser], version: str, doubt: str) -> Iterator[Finding]:
    refused: list[tuple[GivenFlag, Objection]] = []
    for use in server.uses:
        name, values = use.flag.text, use.values
        if server.engine.loose_spelling:
            name, dot, _ = name.replace("_", "-").partition(".")
            values = () if dot else values
        if name[2:] not in server.program.ignored_flags and (found := objection(parsers, name, values)):
            refused.append((use, found))
    unknown = {use.flag.text for use, found in refused if found.is_unknown}
    given = {use.flag.text for use in server.uses}
    if len(unknown) > max(_FEW_FLAGS, len(given) * _SHARE_UNKNOWN):
        counts = f"{len(unknown)} of a job's {len(given)} flags, such as {min(unknown)}"
        yield not_checked(f"{version} seems to lack {counts}, so its parser may not have been understood")
        doubt = doubt or "so many flags are unknown that its parser may not have been understood"
    worker = f" under {server.program.command}" if server.program.repository else ""
    for (flag, _), found in refused:
        reason = doubt or ("" if flag.is_certain else "only a run could tell whether the job passes it")
        message = f"{version}{worker} {found.text}" + (f"; but {reason}" if reason else "")
        severity, what = WARNING if reason else ERROR, (flag.text, found.value)
        yield rules.ENGINE_FLAG.found(message, flag.path, flag.line, "", severity, " ".join(what).strip())


def _dead_variables(
    server: Server, version: str, sources: Sequence[Release | str], is_read_by_job: Callable[[str], bool]
) -> Iterator[Finding]:
    prefix = server.engine.variable_prefix
    for name, path, line, _ in server.variables:
        is_known = any(not isinstance(one, str) and one.mentions(name, prefix) for one in sources)
        if not (is_known or is_read_by_job(name)):
            message = f"{name} does nothing, since neither {version} nor the job's own files read it"
            yield rules.DEAD_VARIABLE.found(message, path, line, values=name)
