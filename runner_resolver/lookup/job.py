"""The job: the environment's variables, with flags laid over them."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Each variable that describes a job, and the flag that beats it.
FLAGS = {
    "RUNNER_NAME": "--runner",
    "FRAMEWORK": "--framework",
    "MODEL_PREFIX": "--model-prefix",
    "PRECISION": "--precision",
    "MODEL": "--model",
    "IMAGE": "--image",
    "IS_MULTINODE": "--multinode",
    "IS_AGENTIC": "--agentic",
    "USES_DCGM_POWER": "--uses-dcgm-power",
    "EVAL_ONLY": "--eval-only",
    "CONFIG_FILE": "--config-file",
    "EVAL_CONFIG_FILE": "--eval-config-file",
    "SRT_RECIPE": "--srt-recipe",
    "GITHUB_WORKSPACE": "--workspace",
    "SPEC_DECODING": "--spec-decoding",
    "GPU_COUNT": "--gpu-count",
    "MODEL_PATH": "--current-model-path",
}
# The variables that are on or off, and how the workflows spell "on".
SWITCHES = {
    **dict.fromkeys(("IS_MULTINODE", "EVAL_ONLY", "RUN_EVAL", "SYNTHETIC_ACCEPTANCE"), "true"),
    **dict.fromkeys(("IS_AGENTIC", "USES_DCGM_POWER", "REQUIRE_POWER", "KEEP_LOGS", "DRY_RUN"), "1"),
}
# How "off" goes with each spelling of "on".
OFF = {"true": "false", "1": "0"}
# No workflow sets these, so either spelling turns them off.
_SET_BY_HAND = ("SYNTHETIC_ACCEPTANCE", "KEEP_LOGS", "DRY_RUN")
# The planner exports it in a dry run, where a command that would change something is skipped.
IN_DRY_RUN = "RESOLVER_DRY_RUN"
# Before a variable's name, it holds what a lookup exported there. That is no operator's override.
ANSWERED = "RESOLVER_ANSWERED_"


class Job:
    """The variables of one job. An empty value counts as unset."""

    def __init__(self, environment: Mapping[str, str], flags: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._flags = flags or {}

    def replace(self, **values: str) -> Job:
        """Return the same job with some variables changed."""
        flags = {name: value for name, value in self._flags.items() if name not in values}
        return Job({**self._environment, **values}, flags)

    def variables(self) -> dict[str, str]:
        """Return the whole environment in which a launcher would see this job."""
        return {**self._environment, **self._flags}

    def raw(self, name: str) -> str | None:
        """Return a variable exactly as it was set, or None."""
        return self._flags.get(name, self._environment.get(name))

    def given(self, name: str) -> str | None:
        """Return what the operator has set a variable to, which an earlier lookup's answer is not."""
        value = self.raw(name)
        is_answer = name not in self._flags and value == self._environment.get(ANSWERED + name)
        return None if is_answer else value

    def get(self, name: str) -> str:
        if name == "MODEL_BASENAME":
            return self.get("MODEL").rpartition("/")[2]
        value = self.raw(name) or ""
        if value != value.strip():
            raise NoAnswer(f"{self.describe(name)} has a stray space; did you mean {value.strip()!r}?")
        # A shell's completion adds a slash, which would hide the name from every pattern.
        return value.rstrip("/") or value if name == "MODEL" else value

    def require(self, name: str, purpose: str) -> str:
        source = "MODEL" if name == "MODEL_BASENAME" else name
        if not self.get(source):
            flag = f" or pass {FLAGS[source]}" if source in FLAGS else ""
            raise UsageError(f"{purpose} depends on {source}, which is not set; set it{flag}")
        return self.get(name)

    def is_on(self, name: str) -> bool:
        value, on = self.get(name), SWITCHES[name]
        off = OFF[on]
        if value in ("", on, off) or (name in _SET_BY_HAND and value in OFF.values()):
            return value == on
        meant = off if value.lower() in ("0", "false", "no", "off") else on
        raise NoAnswer(f"{self.describe(name)} is neither {on!r} nor {off!r}; did you mean {meant!r}?")

    def check_switches(self) -> None:
        for name in SWITCHES:
            self.is_on(name)
        if (method := self.get("SPEC_DECODING")) != method.lower():
            raise NoAnswer(
                f"{self.describe('SPEC_DECODING')} is in the wrong case; did you mean {method.lower()!r}?"
            )

    def describe(self, name: str) -> str:
        """Name a value and where it was set, for a message."""
        name = "MODEL" if name == "MODEL_BASENAME" else name
        value = self.raw(name) or ""
        return f"{FLAGS[name]} {value!r}" if name in self._flags else f"{name}={value!r}"
