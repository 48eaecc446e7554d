"""What an error means if no sign knows its words: its subject tells, and where and when it was raised.

These patterns see only the few lines that are known to be errors, so they can be looser than the signs.
They only choose among the causes of causes.py, which is where a new cause or message belongs.
"""

from __future__ import annotations

import re
from itertools import takewhile

from runner_resolver.failure import causes, log_excerpt
from runner_resolver.failure.causes import BAD_SETTING, CRASH, UNKNOWN, Cause
from runner_resolver.failure.log_search import Sign, is_harmless, sign_in
from runner_resolver.failure.survival import is_ignored_by_python

_SLURM = r"\b(sbatch|salloc|srun): (error|fatal): (?!.*\btasks? \d)"
# From Slurm 25.05, slurmstepd begins its messages with the time in place of its name.
_STEP_DAEMON = r"(slurmstepd\S*:|\[\d{4}-\d\d-\d\dT[\d:.]+])"
_REFUSAL = (
    r"(not|n't|only)\b.*support|unsupported|not.* compatible|incompatible with|not implemented for"
    r"|divisible|multiple of|[ (`']--[a-z]+-|please (set|use|disable|enable)|must be set"
    r"|cannot (use|be used|enable|be enabled)|mutually exclusive"
)
# A check of the settings speaks like this, but so does one that a running model trips.
_DEMAND = r"\b(requires?|needs|only|world.size|exceeds the|must be (true|false|one of|enabled|disabled))\b"
_FABRIC = (
    r"([nr]ccl|nixl|ucx|rdma|nvshmem|infiniband|ibv_|\bmpi_init|kvpoll|transfer[ _](engine|task|failed))"
)
_CHECKPOINT = r"(checkpoint|safetensors|tokenizer|/models?\b(?!\S*[.]py)|model_type|config file|snapshots/)"
_LACKING = (
    r"(no such|not found|\bno .* found|missing|corrupt|incomplete|unrecognized|not a valid|errno 40"
    r"|(not|n't) (parse|load|find))"
)
# The first that matches counts.
_SUBJECTS = (
    ("slurm-unavailable", rf"{_SLURM}.*(resol|lookup|timed out|connect|not ready|boot|user id)"),
    ("slurm-refusal", rf"{_SLURM}.*(invalid|must|exceed|denied|not permitted|can ?not be satisfied)"),
    ("node-unhealthy", rf"{_STEP_DAEMON} error: (?!pyxis).*(prolog|container_|cgroup|resolve|not ending)"),
    ("broken-image", r"pyxis: .*(squash|uncompress|corrupt|failed to read)|failed to .*[.]sqsh"),
    ("node-unhealthy", r"pyxis: +(mkdir|nvidia-container)|enroot-\w+: .*not permitted|error with slurmstepd"),
    ("node-unhealthy", r"NVMLError|AMDSMI_STATUS|ErrorNoDevice|\b(hsa_init|cuInit|hipInit)\b"),
    ("port-in-use", r"(not|unable to|failed to) bind.* port"),
    ("gpu-held", r"^(?=.*\bgpu).*(another|other|stale|leftover) process"),
    ("registry-refusal", r"manifest .*not found"),
    ("missing-weights", r"offline mode"),
    ("hub-unavailable", r"^(?=.*(huggingface[.]co|the hub\b)).*(timed out|cannot reach|connection)"),
    ("network", r"^(?=.*(urlopen|download|url\W+https:)).*(timed? ?out|connection|name or service)"),
    ("storage", r"file ?lock"),
    ("missing-software", r"binary incompatib|operator \S+ does not exist|install root"),
    # The words of these are those of a command line or of a driver, and refuse no setting.
    ("engine-crash", r"CalledProcessError|(cuda|hip) error: operation"),
    ("wrong-image", rf"^(?=.*\b(sm[ _]?\d\d|compute capability))(?=.*({_REFUSAL}|{_DEMAND}))"),
    ("bad-setting", rf"{_REFUSAL}|BadRequestError|yaml[.]\w+[.]\w+Error|syntax error"),
    ("bad-setting", r"fatal: .*(reference|revision|branch)"),
    ("service-start", r"\b(etcd|nats)"),
    (
        "fabric-setup",
        rf"^(?=.*{_FABRIC})(?!.*timed? ?out).*(init(?![.])|regist|\bIPC)|cannot assign requested addr",
    ),
    ("fabric", rf"^(?=.*{_FABRIC}).*(fail|timed? ?out|connect|fatal)|no route to host"),
    ("host-memory", r"^(?=.*\b(host|cpu|pinned|shared) memory).*(alloc|insufficient|enough)|bus error"),
    ("gpu-memory", r"\bOOM\b|out of memory|^(?=.*\b(gpu|device|cuda|hip|vram)\b).*(to|not) allocate"),
    ("gpu-memory", r"^(?=.*kv.?cache).*(enough|too small|insufficient)"),
    ("missing-weights", rf"^(?=.*{_CHECKPOINT}).*{_LACKING}"),
    ("missing-software", r"no such file.*(-packages/|/bin/|[.]so\b)|could not find .*(distribution|version)"),
    ("engine-crash", r"[.](cu|cuh|hip)[:(]\d|expected (?!one of).*\bgot\b"),
)
_CHECKS_SETTINGS = re.compile(r'(_args|arg_utils|/config(/\w+)?)[.]py"(?!.*File ")', re.DOTALL)
_READS_CHECKPOINT = re.compile(r", in (from_pretrained|get_tokenizer|\w*weights_iterator)")
_RUNS_MODEL = re.compile(
    r", in (forward|load_weights|\w*weight_loader|execute_model|event_loop|run_busy_loop)"
)
# The class of these says nothing of who is at fault.
_OF_OTHERS = re.compile(r"(?i)timed? ?out|connect(ion|error| to)|errno|os error|http|remote|did not respond")
_COMPLAINT = re.compile(causes.COMPLAINT)
_EXCEPTION = re.compile(r"(.*(ERROR.*|pid=\d+)[])] )?[\w.]+(: |$)")
_KILLS_ITS_OWN = re.compile(r"Received sigquit|\bp?kill -|Terminating Step|Force Terminated")
_PROGRESS = re.compile(causes.PROGRESS)
# A program that stops for an error writes no more ordinary lines than this after it.
_PARTING_LINES = 4
# Only so much of a line is read.
_WIDTH = 1000


def in_context(path: str, sign: Sign) -> Sign:
    """Return the sign with the cause that its subject and the lines around it point to."""
    cause = sign.cause
    if cause == causes.KILLED and _KILLS_ITS_OWN.search(log_excerpt.text_before(path, sign.offset)):
        return sign._replace(cause=causes.AFTERMATH)
    if cause.is_minor:
        after = log_excerpt.text_from(path, sign.offset)
        if _PROGRESS.search(after):
            return sign._replace(is_excused=True)
        if after.count("\n") > _PARTING_LINES:
            return sign._replace(cause=cause._replace(rank=causes.Rank.ECHO))
    if cause.rank == causes.Rank.SYMPTOM and (
        cause.is_broad or (cause == CRASH and b"Assertion" in sign.line)
    ):
        return sign._replace(cause=_meaning(path, sign))
    return sign


def last_words(path: str, has_died: bool) -> Sign | None:
    """Return the complaint with which a log ends, apart from the echoes of a death."""
    tail = log_excerpt.tail_without_frames(path)
    until_stopped = list(takewhile(lambda entry: not re.search(causes.STOPPING.encode(), entry[1]), tail))
    if until_stopped != tail and not has_died:
        return None
    words: list[Sign] = []
    ordinary = 0
    for offset, line in reversed(until_stopped):
        text, sign = line[:_WIDTH].decode(errors="replace"), sign_in(line, offset)
        is_echo = sign and sign.cause.rank == causes.Rank.ECHO and sign.cause != causes.ANY_ERROR
        if _PROGRESS.search(text) or is_ignored_by_python(path, offset):
            break
        is_uncaught = _EXCEPTION.match(text) and log_excerpt.ends_traceback(path, offset)
        if not is_echo and (is_uncaught or (_COMPLAINT.search(text) and not is_harmless(line))):
            is_known = sign and sign.cause != causes.ANY_ERROR
            words.insert(0, in_context(path, sign if sign and is_known else Sign(UNKNOWN, offset, line)))
            continue
        ordinary += not is_echo
        if words or ordinary > _PARTING_LINES:
            break
    return min(words, key=lambda sign: sign.cause.name == UNKNOWN.name, default=None)


def stop_signal(path: str) -> Sign | None:
    """Return the line on which a process says that it got a signal to stop, if its log ends so."""
    found = None
    for offset, line in log_excerpt.tail_without_frames(path):
        if not found and re.search(causes.SIGNALLED.encode(), line):
            found = Sign(causes.CANCELLED, offset, line)
        elif re.search(causes.SERVING.encode(), line):
            found = None
    return found


def _guess(name: str) -> Cause:
    """Return the cause so that it gives way to a sign that says more. None says more than a refusal."""
    return causes.NAMED[name]._replace(rank=causes.Rank.SYMPTOM, is_broad=name != BAD_SETTING.name)


def _meaning(path: str, sign: Sign) -> Cause:
    # A logger's preamble names a source file, which is not what the message is about.
    message = re.sub(r"^.*?[.]py:\d+] ", "", sign.line[:_WIDTH].decode(errors="replace"))
    for name, subject in _SUBJECTS:
        if re.search(subject, message, re.IGNORECASE):
            return _guess(name)

    traceback = log_excerpt.traceback_above(path, sign.offset)
    is_running = _RUNS_MODEL.search(traceback) or re.search(
        f"{causes.SERVING}|{causes.WORKING}", log_excerpt.text_before(path, sign.offset)
    )
    if re.search(r"DecodeError|FileNotFound|\bException", message) and _READS_CHECKPOINT.search(traceback):
        return _guess("missing-weights")
    is_own = not _OF_OTHERS.search(message)
    is_demand = not is_running and re.search(_DEMAND, message, re.IGNORECASE)
    if is_own and (is_demand or _CHECKS_SETTINGS.search(traceback)):
        return BAD_SETTING
    if is_running and message.strip().endswith("TimeoutError"):
        return _guess("engine-hang")
    if sign.cause.name == BAD_SETTING.name:
        return _guess(CRASH.name) if is_running else sign.cause
    if sign.cause.name == UNKNOWN.name:
        return _guess(CRASH.name) if traceback and is_own else sign.cause
    # Without a traceback, nothing shows that it went uncaught, or that the program's own code raised it.
    is_bare = sign.cause.is_broad and not traceback and re.search("RuntimeError: (?!.*(CUDA|HIP))", message)
    return UNKNOWN if is_bare else sign.cause
