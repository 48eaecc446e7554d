"""The planner's side of one launch: it hears the launcher's calls, builds the plan, and answers."""

from __future__ import annotations

from collections.abc import Mapping

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, ResolverError, did_you_mean
from runner_resolver.base.findings import WARNING, About, Fault, Finding, has_errors
from runner_resolver.plan import plan_text, shell, steps, wire
from runner_resolver.plan.calls import ALLOCATE, CALLS, LOAD, Action, Declaration, Entry, Message, Note
from runner_resolver.plan.context import Context, Inputs, Launch, finding_of
from runner_resolver.plan.plan import IN_SHELL, SRT_SLURM, Heard, Plan, Step
from runner_resolver.plan.wire import Call
from runner_resolver.record.secrets import Secrets


class Conversation:
    """A check that has started the launcher gives its `environment`, and takes the plan from here.

    Otherwise the first question tells the environment, and a dry run ends by printing the plan.
    """

    def __init__(self, inputs: Inputs, environment: Mapping[str, str] | None = None) -> None:
        self.launch = Launch(inputs, environment)
        self.plan = self.launch.plan
        # The launcher's exit status, once it has ended.
        self.status: int | None = None
        self._shown: set[Finding] = set()
        self._first_exported: frozenset[str] = frozenset()
        # The declarations that no job has used yet, and the call that started the last job.
        self._unused: list[tuple[Context, Declaration]] = []
        self._starter: Action | None = None

    def hear(self, call: Call) -> list[str]:
        """Return the shell code that answers a call."""
        if call.name == wire.FINISH:
            return self._finish(int(call.arguments[0]))
        if call.name.startswith(wire.FOR_THE_RECORD):
            return []
        context, entry, known = Context(self.launch, call), CALLS.get(call.name), len(self.plan.findings)
        try:
            self._follow(context, entry)
        except ResolverError as error:
            if self._starter and not call.id:  # The job has run, so it is too late to refuse it.
                context.report(finding_of(error).rule, str(error), WARNING)
            else:
                context.refuse(error)
        self._keep_reasons(context, entry)
        if not call.id:
            return []
        # A launcher's own command may be part of its clean-up, which follows a refusal too.
        is_refused = has_errors(self.plan.findings[known if isinstance(entry, Note) else 0 :])
        return [*self._news(), *([f"exit {self.plan.exit_code}"] if is_refused else context.answer)]

    def report_unused(self) -> None:
        """Once the launcher has ended, a declaration that no job has used will have no effect."""
        while self._unused and self.plan.ok and self.plan.kind:
            context, entry = self._unused.pop(0)
            if self._starter:
                message = f"{entry.name} comes after {self._starter.name}, so it has no effect; move it up"
                context.blame_launcher(rules.TOO_LATE, message)
            else:
                context.blame_launcher(
                    rules.IDLE_CALL, f"{entry.name} has no effect, since no call starts a job"
                )

    def _follow(self, context: Context, entry: Entry | None) -> None:
        if entry is None:
            name = context.call.name
            message = f"there is no such call: {name}{did_you_mean(name, CALLS)}"
            raise Fault(rules.UNKNOWN_CALL.found(message, about=About.LAUNCHER))
        self._check_arguments(context, entry)
        if isinstance(entry, Message):
            context.report(entry.rule, context.arguments[0])
            self._shown.add(self.plan.findings[-1])
        elif isinstance(entry, Declaration):
            self.launch.declared = self.launch.declared.plus(entry.fills(context))
            if entry.serves:
                self._unused.append((context, entry))
        elif isinstance(entry, Note):
            first = len(self.plan.steps)
            entry.does(context)
            self._carry_out(context, self.plan.steps[first:])
        else:
            # What a launcher sets after its job has ended is no part of the job.
            if not self._starter or (isinstance(entry, Action) and entry.starts):
                self._describe_job(context)
            if not isinstance(entry, Action):
                entry.does(context)
            elif self.plan.ok:
                self._act(context, entry)

    def _check_arguments(self, context: Context, entry: Entry) -> None:
        names, given = entry.usage.split(), context.arguments
        if len(given) < sum(not name.startswith("[") for name in names):
            raise NoAnswer(f"{entry.name} needs {entry.usage}")
        if "..." not in entry.usage and (extra := given[len(names) :]):
            context.arguments = given[: len(names)]
            usage = entry.usage or "no argument"
            context.blame_launcher(
                rules.IDLE_CALL, f"{entry.name} takes {usage}, so it ignores: {' '.join(extra)}"
            )

    def _describe_job(self, context: Context) -> None:
        launch, plan, variables, exported = self.launch, self.plan, context.variables, context.call.exported
        self._first_exported = self._first_exported or exported
        launch.environment = launch.environment or {name: variables[name] for name in exported}
        plan.secrets = Secrets({**launch.environment, **variables})
        plan.model_path = variables.get("MODEL_PATH") if launch.has_model else None
        plan.environment = {
            name: variables[name]
            for name in sorted(exported.difference(steps.SHELLS_OWN))
            if variables[name] != launch.environment.get(name)
        }
        plan.unset = sorted(self._first_exported.difference(exported, steps.SHELLS_OWN))

    def _act(self, context: Context, action: Action) -> None:
        plan, first = self.plan, len(self.plan.steps)
        if action.starts:
            plan.kind, self._starter = action.starts, action
            self._report_idle(action)
        try:
            if action.starts or action is ALLOCATE:
                steps.require_result_name(context)
                _require_own_shell(context)
            if action.starts not in (None, SRT_SLURM):
                steps.require_no_recipe(context)
            for earlier in action.after:
                if not all(map(context.variables.get, earlier.sets)):
                    raise NoAnswer(f"{action.name} needs {earlier.name} before it")
            action.does(context)
        finally:
            if needed := (*action.programs, *(steps.FOR_POWER if plan.power else ())):
                plan.need(*needed)
                plan.steps.insert(first, Step("prepare", (steps.FIND_PROGRAMS, *needed), IN_SHELL))
        plan.images.sort(key=lambda image: image.reference != self.launch.environment.get("IMAGE"))
        if action.starts and not self.launch.is_dry:
            context.answer.append(shell.show(plan_text.summary(plan)))
        self._carry_out(context, plan.steps[first:])

    def _report_idle(self, action: Action) -> None:
        while self._unused:
            context, entry = self._unused.pop(0)
            if action.starts not in entry.serves:
                context.blame_launcher(
                    rules.IDLE_CALL, f"{entry.name} has no effect on a job of {action.name}"
                )

    def _carry_out(self, context: Context, taken: list[Step]) -> None:
        """A dry run gets only the variable that the steps would set."""
        for step in taken:
            if not self.launch.is_dry:
                context.answer += shell.step(step, self.plan.shown(step.words))
            elif step.stage in ("queue", "submit"):
                context.assign(JOB_ID="0")

    def _keep_reasons(self, context: Context, entry: Entry | None) -> None:
        if not isinstance(entry, Message):
            words = (context.call.name, *(() if entry is LOAD else filter(None, context.arguments)))
            self.plan.heard.append(Heard(context.origin, words, context.consulted))
        if context.consulted:
            for warning in context.consulted.warnings:
                self.plan.report(rules.LOOKUP.found(warning, about=About.MACHINE))

    def _news(self) -> list[str]:
        """Tell the findings that the user has not seen."""
        new = [finding for finding in self.plan.findings if finding not in self._shown]
        self._shown.update(new)
        return [shell.log(self.plan.hide(plan_text.finding(finding))) for finding in new]

    def _finish(self, status: int) -> list[str]:
        self.status, plan = status, self.plan
        self.report_unused()
        if self.launch.is_check:
            return []
        is_shown = self.launch.is_dry and plan.kind and plan.ok
        return [*self._news(), *([shell.show(plan_text.whole(plan))] if is_shown else [])]


def _require_own_shell(context: Context) -> None:
    """Only the launcher's own shell runs the clean-up, and knows whether the job has succeeded."""
    if context.call.process != context.launch.shell:
        name = context.call.name
        raise NoAnswer(f"{name} is in a subshell or a pipeline, so its job would never be given up")


class Refuser:
    """Takes the place of a conversation that cannot start, as when the config is invalid."""

    def __init__(self, error: ResolverError) -> None:
        self._error = error
        self.plan = Plan(rules.INVALID_CONFIG.found(str(error)))

    def hear(self, call: Call) -> list[str]:
        said = [shell.log(f"error: {line}") for line in str(self._error).splitlines()]
        return [*said, f"exit {self._error.exit_code}"] if call.name == LOAD.name else []
