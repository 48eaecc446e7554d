"""Runs a made-up job through a model of InferenceX's two benchmark workflows, and downloads its artifacts."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch

from tests.support.jobs import TARBALL
from tests.support.logs import GPU_MEMORY, SERVING
from tests.support.program import write
from tests.support.sweeps import pack

THRESHOLDS = "default:\n  gsm8k: 0.90\nmodels:\n  toy:\n    gsm8k: 0.94\n"
# How a job can end. The launcher succeeds in the first two, but the workflow refuses a poor result.
GOOD, POOR, DIED, SILENT, EARLY = "good", "poor", "died", "silent", "early"


@dataclass
class Run:
    """`kind` is "fixed", "agentic", "eval" or "agentic eval"."""

    kind: str
    is_multinode: bool
    ending: str = GOOD
    has_record: bool = True
    runner: str = "b300-nv_1"
    hour: int = 2
    concurrency: int = 8
    fingerprint: str = "_recipe-0123456789abcdef"
    image: str = "engine:1"

    def __post_init__(self):
        self.is_agentic, self.is_eval = "agentic" in self.kind, "eval" in self.kind
        self.has_launched = self.ending in (GOOD, POOR)
        self.experiment = f"toy_tp8_conc{self.concurrency}_kvnone" if self.is_agentic else "toy_8k1k"
        shape = "prefill-tp8_decode-tp8" if self.is_multinode else "tp8"
        self.name = (
            f"{self.experiment}_fp8_sglang_{shape}_conc{self.concurrency}_{self.runner}{self.fingerprint}"
        )

    def record(self):
        variables = {
            "RESULT_FILENAME": self.name,
            "RUNNER_NAME": self.runner,
            "IMAGE": self.image,
            "IS_AGENTIC": str(int(self.is_agentic)),
            "EVAL_ONLY": json.dumps(self.is_eval),
            "RUN_EVAL": json.dumps(self.is_eval),
        }
        return {
            "cluster": "b300-nv",
            "variables": variables | ({"IS_MULTINODE": "true"} if self.is_multinode else {}),
            "status": int(not self.has_launched),
            "job": {"id": f"{self.hour}{self.concurrency}", "nodes": f"n{self.runner[-1]}"},
            "stages": [{"name": "run", "started": f"2026-08-01T{self.hour:02}:00:00Z", "seconds": 1800}],
        }

    def workspace(self):
        """Return the files that the job leaves, with their text or their data."""
        files = {"LOGS/launch.json": self.record()} if self.has_record else {}
        if self.ending == EARLY:
            return files
        log = "LOGS/n1_decode_w0.out" if self.is_multinode else "results/" * self.is_agentic + "server.log"
        files[log] = f"{SERVING}\n{GPU_MEMORY * (self.ending == DIED)}\n"
        files["gpu_metrics.csv"] = "time,watts\n"
        if self.is_eval:
            return files | (self._scores() if self.has_launched else {})
        if self.is_agentic:
            return files | self._agentic_results()
        if self.has_launched:
            result = f"{self.name}{'_gpus_16' * self.is_multinode}.json"
            files |= {result: {}, f"agg_{result}": {}} if self.ending == GOOD else {result: {}}
        return files

    def _scores(self):
        scores = {
            "exact_match,strict": 0.95 if self.ending == GOOD else 0.92,
            "exact_match_stderr,strict": 0.01,
        }
        meta = {"infmax_model_prefix": "toy", "conc": self.concurrency}
        return {"results_1.json": {"results": {"gsm8k": scores}}, "meta_env.json": meta}

    def _agentic_results(self):
        """The result is made of whatever requests there were, also after the server has died."""
        good = {GOOD: 90, POOR: 0 if self.is_multinode else 89}.get(self.ending, 30)
        client = ("LOGS/agentic/conc_8" if self.is_multinode else "results") + "/aiperf_artifacts"
        result = f"{self.name}{'_conc8' * self.is_multinode}.json"
        files = {
            result: {"num_requests_total": 100, "num_requests_successful": good},
            f"{client}/profile_export.jsonl": "{}\n",
        }
        if self.has_launched:
            counts = {"request_count": {"avg": good}, "error_request_count": {"avg": 100 - good}}
            files[f"{client}/profile_export_aiperf.json"] = counts
        return files

    def uploads(self):
        """Return each artifact's name and patterns. A pattern's folder before "//" is not in the artifact."""
        name, evals, passes = self.name, "eval_" * self.is_eval, self.ending == GOOD
        uploads = {}
        if not (self.is_eval or self.is_agentic):
            uploads[f"power_audit_{name}"] = [f"*{name}*.json"] + ["gpu_metrics.csv"] * (
                not self.is_multinode
            )
            uploads[f"bmk_{name}"] = [f"agg_{name}*.json"] * passes
        if self.is_agentic:
            uploads[f"agentic_{name}"] = ["LOGS/agentic//*" if self.is_multinode else "results//*"]
            uploads[f"bmk_agentic_{name}"] = [f"{name}*.json"] * (passes or not self.is_multinode)
        if self.is_eval:
            experiment = "" if self.is_multinode else f"{self.experiment}_"
            uploads[f"eval_{experiment}{name}"] = ["meta_env.json", "results_*.json"]
        if not self.is_multinode:
            uploads[f"{evals}server_logs_{name}"] = ["server.log", "results/*.log", "LOGS/launch.json"]
            uploads[f"{evals}gpu_metrics_{name}"] = ["gpu_metrics.csv"]
        return uploads

    def download(self, folder):
        files = {
            name: one if isinstance(one, str) else json.dumps(one) for name, one in self.workspace().items()
        }
        for artifact, patterns in self.uploads().items():
            for root, _, rest in (pattern.rpartition("//") for pattern in patterns):
                for name in files:
                    if fnmatch(name, f"{root}/{rest}".lstrip("/")):
                        write(folder / artifact / name.removeprefix(root).lstrip("/"), files[name])
        logs = {f".{name[4:]}": text for name, text in files.items() if name.startswith("LOGS/")}
        if self.is_multinode and logs:
            pack(folder / f"multinode_server_logs_{self.name}" / TARBALL, logs)
        write(folder / "eval_results_all/agg_eval_all.json", "[]")
        write(folder / "results_bmk/agg_bmk.json", "[]")
        return self
