"""The planner's side of one launch: it hears the launcher's calls, and answers those that wait."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, WARNING, Finding, has_errors
from runner_resolver.launch import clone_files, plan_text, shell, wire
from runner_resolver.launch.declared import Declared, Refusal, Surroundings
from runner_resolver.launch.plan import Plan
from runner_resolver.launch.planning import ACTS, STARTS_THE_JOB, make_plan, refusal
from runner_resolver.launch.questions import QUESTIONS
from runner_resolver.launch.wire import Call
from runner_resolver.lookup.images import resolve_image

_IN_THE_CLONE = {"srt::write_files": clone_files.write, "srt::check_recipe": clone_files.check}
# What a launcher has told the user by itself.
_SAID = {
    "common::warn": (WARNING, "launcher"),
    "common::die": (ERROR, "refused"),
    "srt::refuse": (ERROR, "srtctl"),
}


class Conversation:
    """A check that has started the launcher gives its `environment`, and takes the plan from here.

    Otherwise the first question tells the environment, and a dry run ends by printing the plan.
    """

    def __init__(self, surroundings: Surroundings, environment: Mapping[str, str] | None = None) -> None:
        self.declared = Declared(surroundings, environment or {})
        # The launcher's exit status, once it has ended.
        self.status: int | None = None
        self._is_check = environment is not None
        self._shown: set[Finding] = set()
        self._plan: Plan | None = None

    def plan(self) -> Plan:
        if self._plan is None:
            self._plan = make_plan(self.declared)
        return self._plan

    def hear(self, call: Call) -> list[str]:
        """Return the shell code that answers a call."""
        declared = self.declared
        if call.name == "finish":
            self.status = int(call.arguments[0])
            is_shown = declared.is_dry and not self._is_check and self.plan().kind and self.plan().ok
            return [shell.show(plan_text.whole(self.plan()))] if is_shown else []
        if call.name.startswith(wire.FOR_THE_RECORD):
            return []
        if call.name in _IN_THE_CLONE:
            return self._in_the_clone(call)
        if not declared.environment:
            declared.environment = {name: call.variables[name] for name in call.exported}
        declared.calls.append(call)
        self._plan = None
        if call.name in _SAID:
            declared.findings.append(declared.finding(call, *_SAID[call.name], call.arguments[0]))
            self._shown.add(declared.findings[-1])
        if not call.id:
            return []
        if call.name in ACTS:
            return self._act(call)
        try:
            if call.name not in QUESTIONS:
                raise Refusal(f"this resolver.pyz is older than the launchers, and lacks: {call.name}")
            lines = QUESTIONS[call.name](declared, call)
            return self._unless_refused(declared.findings, lines)
        except ResolverError as error:
            return self._refuse(call, error)

    def _act(self, call: Call) -> list[str]:
        plan = self.plan()
        return self._unless_refused(plan.findings, list(self._carry_out(plan, call)) if plan.ok else [], plan)

    def _carry_out(self, plan: Plan, call: Call) -> Iterator[str]:
        """Yield the steps that belong to this call. A dry run gets only the variables that they would set."""
        declared, index = self.declared, self.declared.now
        yield from shell.exports(plan.exports.get(index, {}))
        if call.name == "image::prepare":
            yield from shell.exports(resolve_image(declared.site(index), call.arguments[0]))
        own = [step for step in plan.steps if step.call == index]
        if not declared.is_dry:
            yield from [shell.show(plan_text.summary(plan))] if call.name in STARTS_THE_JOB else []
            yield from (line for step in own for line in shell.step(plan, step))
        elif any(step.stage in ("queue", "submit") for step in own):
            yield "JOB_ID=0"
        if call.name == "single::allocate" and not any(
            one.reference == call.variables["IMAGE"] for one in plan.images
        ):
            # An import on the node needs the id of the allocation.
            yield shell.assignment("_to_import", call.variables["IMAGE"])

    def _in_the_clone(self, call: Call) -> list[str]:
        declared, plan = self.declared, self.plan()
        try:
            findings = _IN_THE_CLONE[call.name](
                plan, declared.site(max(declared.indices("srt::run"), default=0))
            )
        except ResolverError as error:
            findings = [refusal(declared, call, error)]
        declared.findings += findings
        plan.findings += findings
        return self._unless_refused(findings, [], plan)

    def _refuse(self, call: Call, error: ResolverError) -> list[str]:
        self.declared.findings.append(refusal(self.declared, call, error))
        self.declared.exit_code = error.exit_code
        return self._unless_refused(self.declared.findings, [])

    def _unless_refused(
        self, findings: list[Finding], lines: list[str], plan: Plan | None = None
    ) -> list[str]:
        """Tell the findings that the user has not seen. Then go on with `lines`, unless one is an error."""
        new = [finding for finding in dict.fromkeys(findings) if finding not in self._shown]
        self._shown.update(new)
        said = [shell.log(plan_text.finding(finding)) for finding in new]
        if has_errors(findings):
            return [*said, f"exit {(plan or self.declared).exit_code}"]
        return [*said, *lines]
