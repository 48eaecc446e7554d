"""The keys of a master file: where each may stand, and the variable in which a job gets it."""

from __future__ import annotations

from typing import NamedTuple

# A config has scenarios, a scenario has points, a point has rows, and a multi-node row has roles.
CONFIG, POINT, ROW, ROLE = "config", "point", "row", "role"
ROLES = ("prefill", "decode")
SCENARIOS = ("fixed-seq-len", "agentic-coding")


class Key(NamedTuple):
    """In a role, the variable is the role's name followed by `in_role`, as in DECODE_EP.

    The value of a key that `is_detail` cannot be read from the job's variables as it was written.
    """

    name: str
    places: tuple[str, ...]
    variable: str = ""
    in_role: str = ""
    default: object = None
    is_detail: bool = False


# Every config has these, as text.
REQUIRED = (
    Key("framework", (CONFIG,), "FRAMEWORK"),
    Key("model-prefix", (CONFIG,), "MODEL_PREFIX"),
    Key("precision", (CONFIG,), "PRECISION"),
    Key("model", (CONFIG,), "MODEL"),
    Key("image", (CONFIG,), "IMAGE"),
)
SIZES = (
    Key("tp", (ROW, ROLE), "TP", "TP"),
    Key("pp", (ROW, ROLE), "PP_SIZE", "PP_SIZE", 1),
    Key("dcp-size", (ROW, ROLE), "DCP_SIZE", "DCP_SIZE", 1),
    Key("pcp-size", (ROW, ROLE), "PCP_SIZE", "PCP_SIZE", 1),
    Key("ep", (ROW, ROLE), "EP_SIZE", "EP", 1),
    Key("dp-attn", (ROW, ROLE), "DP_ATTENTION", "DP_ATTN", False),
)
KEYS = (
    *REQUIRED,
    Key("runner", (CONFIG,), "RUNNER_TYPE"),
    Key("multinode", (CONFIG,), "IS_MULTINODE"),
    Key("disagg", (CONFIG,), "DISAGG"),
    Key("scenarios", (CONFIG,), "SCENARIO_TYPE"),
    Key("srt-recipe-dir", (CONFIG,)),
    Key("router", (CONFIG, ROW), "ROUTER_METADATA", is_detail=True),
    Key("kv-p2p-transfer", (CONFIG, ROW), "KV_P2P_TRANSFER"),
    Key("isl", (POINT,), "ISL"),
    Key("osl", (POINT,), "OSL"),
    Key("dram-utilization", (POINT,), "TOTAL_CPU_DRAM_GB", is_detail=True),
    Key("search-space", (POINT,)),
    *SIZES,
    *(Key(role, (ROW,), is_detail=True) for role in ROLES),
    Key("conc-list", (ROW,), "CONC"),
    Key("conc-start", (ROW,), "CONC"),
    Key("conc-end", (ROW,), "CONC"),
    Key("spec-decoding", (ROW,), "SPEC_DECODING"),
    Key("kv-offloading", (ROW,), "KV_OFFLOADING"),
    Key("kv-offload-backend", (ROW,), "KV_OFFLOAD_BACKEND", is_detail=True),
    Key("srt-recipe", (ROW,), "SRT_RECIPE"),
    Key("power", (ROW,), "USES_DCGM_POWER"),
    Key("num-worker", (ROLE,), in_role="NUM_WORKERS"),
    Key("hardware", (ROLE,), in_role="HARDWARE"),
    Key("additional-settings", (ROLE,)),
)
VARIABLES = frozenset(
    [key.variable for key in KEYS if key.variable]
    + [f"{role.upper()}_{key.in_role}" for role in ROLES for key in KEYS if key.in_role]
)


def names_at(place: str) -> tuple[str, ...]:
    return tuple(key.name for key in KEYS if place in key.places)
