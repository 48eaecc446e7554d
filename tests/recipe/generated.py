"""Generated recipes of the old layout, good and bad."""

import yaml
from hypothesis import strategies as st

from runner_resolver.recipe.document import Document
from runner_resolver.recipe.preflight import preflight
from runner_resolver.recipe.variants import select
from tests.support.recipes import recipe

rarely = st.sampled_from([False, False, False, True])


@st.composite
def recipes(draw):
    backend, per_node = draw(st.sampled_from(["sglang", "vllm", "trtllm"])), draw(st.sampled_from([4, 8]))
    resources = {"gpu_type": "x", "gpus_per_node": per_node, "spread_workers": draw(rarely)}
    flags = {}
    for role in draw(st.sampled_from([("prefill", "decode"), ("agg",)])):
        workers, gpus = draw(st.integers(1, 6)), draw(st.sampled_from([1, 2, 3, 4, 8, 16]))
        nodes = -(-workers * gpus // per_node) + draw(st.sampled_from([0, 0, 1, 2, -1]))
        resources |= {f"{role}_workers": workers, f"gpus_per_{role}": gpus}
        resources[f"{role}_nodes"] = max(nodes, int(role != "decode"))
        size = "data-parallel-size" if backend == "vllm" and draw(st.booleans()) else "tensor-parallel-size"
        flags[role.replace("agg", "aggregated")] = {size: gpus * (2 if draw(rarely) and draw(rarely) else 1)}
    engine = {"type": backend, f"{backend}_config": flags}
    if backend == "sglang":
        engine["kv_events_config"] = draw(st.booleans())
        if "prefill" in flags and draw(rarely):
            flags["prefill"]["disaggregation-bootstrap-port"] = 15000
    elif backend == "vllm":
        engine["dp_launch_mode"] = draw(st.sampled_from(["per_gpu", "per_node"]))
        engine["allow_prefill_decode_colocation"] = draw(st.booleans())
        engine["allow_prefill_decode_colocation_across_nodes"] = draw(st.booleans())
    changes = {
        "resources": resources,
        "backend": engine,
        "infra.etcd_nats_dedicated_node": draw(rarely),
        "frontend.dedicated_node": draw(rarely),
        "benchmark.colocate_with_frontend": draw(st.booleans()),
    }
    port = draw(st.sampled_from([None, None, 9401, 2379, 6100, 7200, 7501, 8000, 8400, 20051, 28001, 30001]))
    return recipe(changes | ({"telemetry.required": draw(rarely)} if port else {}), port)


def plan_of(data, any_revision=False):
    text = yaml.dump(data, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))
    return preflight(*select(Document("a.yaml", text.encode()), None), any_revision)
