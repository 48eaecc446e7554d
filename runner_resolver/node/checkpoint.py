"""The one meaning of "whole", for lookups, launches, `doctor` and `stage model`.

A whole checkpoint has a config, a tokenizer and a complete set of weights. Files that no engine would load,
such as a second format or a leftover shard, do not count for it or against it.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict

from runner_resolver.node.own_code import missing_imports, named_files
from runner_resolver.node.vocabularies import (
    SENTENCEPIECE,
    TIKTOKEN,
    ends_among_its_pieces,
    ends_within_a_line,
)
from runner_resolver.node.weight_files import (
    ANNEX_POINTERS,
    LFS_POINTER,
    Damaged,
    Opaque,
    UnknownFormat,
    check,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

WHOLE, NOT_WHOLE, UNJUDGED = "whole", "not whole", "cannot be judged"
# Not whole, but with no sign of damage. Only `as_candidate` tells the two apart.
NO_WEIGHTS = "no weights"

_CONFIGS = ("config.json", "params.json")
_TOKENIZER_CONFIG = "tokenizer_config.json"
INDEX = re.compile(r".*\.(safetensors|bin)\.index(\.\w+)?\.json")
WEIGHTS = re.compile(r".*\.(safetensors|gguf)|(pytorch_)?model.*\.bin|consolidated.*\.pth?")
# A whole model has one of these names, or an index. The second kind of file only ever goes with a model.
_MAIN = re.compile(r"((pytorch_)?model(-\d+-of-\d+)?|consolidated.*)\.\w+|(?!.*(mmproj|imatrix)).*\.gguf")
ADDITION = re.compile(r"mtp|scales|mmproj|projector|imatrix")
OTHER_WEIGHTS = re.compile(r".*\.(onnx|engine|nemo|h5|msgpack|ckpt|distcp|npz|pth?)")
_SHARD = re.compile(r"(.*)-(\d{1,6})-of-(\d{1,6})(\.\w+)")
_RANK = re.compile(r"consolidated\.(\d\d)\.pth")
TOKENIZER = re.compile(r"(tokenizer|tekken|vocab)\.json|vocab\.txt|.*\.(model(\.v\w+)?|tiktoken|spm)")
_DRAFT = re.compile(r"eagle|draft|speculator|medusa|mtp|nextn|dflash|dspark", re.IGNORECASE)
_INDENTED = re.compile(rb"\{\r?\n[ \t]")
_QUANTISED = (".weight_scale", ".weight_scale_2", ".weight_scale_inv", ".weight_packed", ".qweight")
_END_BYTES = 1024
_SHOWN = 3


def judge(folder: str) -> tuple[str, str]:
    """Return the state of a folder's checkpoint, and a sentence about it. It may raise OSError."""
    return _Findings(folder).judge()


def as_candidate(folder: str) -> tuple[bool, str, str]:
    """Return whether a folder will do for a job, and then what `judge` does.

    What cannot be judged has the benefit of the doubt, if it has files of weights of its own.
    """
    findings = _Findings(folder)
    state, text = findings.judge()
    if findings.has_no_weights:
        return False, NO_WEIGHTS, text
    is_plausible = state == UNJUDGED and any(map(WEIGHTS.fullmatch, os.listdir(folder)))
    return state == WHOLE or is_plausible, state, text


def is_started(folder: str) -> bool:
    """Say whether a folder holds any part of a checkpoint, as a broken download does."""
    names = os.listdir(folder)
    kinds = (WEIGHTS, INDEX, TOKENIZER)
    is_part = any(name in _CONFIGS or any(kind.fullmatch(name) for kind in kinds) for name in names)
    return is_part or os.path.isdir(os.path.join(folder, ".cache/huggingface"))


def is_hub_cache(folder: str) -> bool:
    """Say whether this is a repository's folder in a Hub cache, which holds a snapshot for each revision."""
    return all(os.path.isdir(os.path.join(folder, name)) for name in ("blobs", "snapshots"))


def _some(items: list[str], separator: str = ", ") -> str:
    return separator.join(items[:_SHOWN] + ["..."] * (len(items) > _SHOWN))


def _sets(names: list[str]) -> Iterator[list[str]]:
    """Yield the files that belong together. A shard's name says how many there are, there or not."""
    shards = defaultdict(list)
    # Meta's format has a file for each rank of a parallel model, and the ranks are a power of two.
    if ranks := [int(found[1]) for found in map(_RANK.fullmatch, names) if found]:
        yield [f"consolidated.{rank:02}.pth" for rank in range(1 << max(ranks).bit_length())]
    for name in names:
        if found := _SHARD.fullmatch(name):
            shards[found[1], found[3], found[4]].append(found[2])
        elif not _RANK.fullmatch(name):
            yield [name]
    for (stem, total, ending), numbers in shards.items():
        first, width = min(1, *map(int, numbers)), len(numbers[0])
        last = max(first + int(total) - 1, *map(int, numbers))
        yield [f"{stem}-{number:0{width}}-of-{total}{ending}" for number in range(first, last + 1)]


def _is_passed_over(name: str, listed: list[list[str]], has_indexed_model: bool) -> bool:
    """Say whether an engine would leave out a file that no index lists, because it follows an index."""
    if shard := _SHARD.fullmatch(name):
        return has_indexed_model or any(files[0].startswith(f"{shard[1]}-") for files in listed if files)
    return has_indexed_model and not (_MAIN.fullmatch(name) or ADDITION.search(name))


class _Findings:
    def __init__(self, folder: str) -> None:
        self.lacks: list[str] = []
        self.damage: list[str] = []
        self.doubts: list[str] = []
        self.has_no_weights = False
        self._folder = folder
        # Sets of weights whose files are all there, and why some of those cannot be judged.
        self._complete: list[list[str]] = []
        self._opaque: dict[str, str] = {}
        self._tensors: list[str] = []
        self._unfinished: set[str] = set()

    def judge(self) -> tuple[str, str]:
        self._examine()
        folder, lacks = self._folder, [f"lacks {', '.join(self.lacks)}"] if self.lacks else []
        if self.damage:
            faults = [*(f"it {text}" for text in lacks), _some(self.damage, "; ")]
            return NOT_WHOLE, f"{folder} is not whole: {'; '.join(faults)}"
        if lacks:
            return NOT_WHOLE, f"{folder} {lacks[0]}"
        if self.doubts:
            return UNJUDGED, f"{folder} cannot be judged: {_some(self.doubts, '; ')}"
        return WHOLE, f"{folder} is whole"

    def _examine(self) -> None:
        if is_hub_cache(self._folder):
            self.doubts.append("it is a Hub cache, and its checkpoints are in snapshots/")
            return
        names, folders = self._list("")
        self._examine_weights("", names)
        own = self._complete[:]
        names = [name for name in names if os.path.isfile(self._path(name))]
        # Beside weights of its own, only a folder that the config names is loaded.
        named = "".join(self._text(name) for name in (*_CONFIGS, "modules.json") if name in names)
        for folder in folders:
            if (not own or f'"{folder}"' in named) and os.access(self._path(folder), os.R_OK | os.X_OK):
                self._examine_weights(folder, self._list(folder)[0])

        if own:
            if all(self._opaque.keys() & files for files in own):
                self.doubts += self._opaque.values()
            if not all(files[0].endswith(".gguf") for files in own):  # GGUF holds both in its header.
                self._examine_config_and_tokenizer(names)
        elif not (self.lacks or self.damage):
            self._explain_no_weights(names)

    def _explain_no_weights(self, names: list[str]) -> None:
        if odd := [name for name in names if WEIGHTS.fullmatch(name) and not ADDITION.search(name)]:
            self.doubts.append(f"nothing says that {odd[0]} is all of the model")
        elif other := [name for name in names if OTHER_WEIGHTS.fullmatch(name)]:
            self.doubts.append(f"{other[0]} is in a format that is not known here")
        elif self._complete and not any(map(TOKENIZER.fullmatch, names)):
            self.doubts.append(f"its weights are in folders below it, such as {self._complete[0][0]}")
        else:
            self.has_no_weights = True
            self.lacks.append("weights")

    def _list(self, folder: str) -> tuple[list[str], list[str]]:
        names, folders = [], []
        for name in sorted(os.listdir(self._path(folder))):
            path = self._path(folder, name)
            if name.startswith("."):
                continue
            if name.endswith(".aria2"):  # aria2 fills a file in any order, and removes this one at the end.
                self._unfinished.add(os.path.join(folder, os.path.splitext(name)[0]))
            elif os.path.isfile(path):
                names.append(name)
            elif os.path.isdir(path):
                folders.append(name)
            elif WEIGHTS.fullmatch(name):  # Its set will say whether it is missed.
                names.append(name)
            elif name.endswith((".json", ".py", "merges.txt")) or TOKENIZER.fullmatch(name):
                self.damage.append(f"{os.path.join(folder, name)} is a link that leads nowhere")
        return names, folders

    def _examine_weights(self, folder: str, names: list[str]) -> None:
        """Engines prefer safetensors, so the other formats count only where there is no model in that."""
        unstarted: list[str] = []
        before = len(self._complete)
        for is_preferred in (True, False):
            chosen = [name for name in names if (".safetensors" in name) == is_preferred]
            if self._examine_format(folder, chosen, unstarted):
                break
        else:  # Of a repository's several formats people download one, but often with all the indexes.
            self.lacks += [] if folder else unstarted
        shards = [
            files
            for files in self._complete[before:]
            if _SHARD.fullmatch(files[-1]) and len(files) > 1 and ".gguf" not in files[0]
        ]
        is_indexed = folder or any(map(INDEX.fullmatch, names)) or "config.json" not in names
        if shards and shards == self._complete and not is_indexed:
            self.lacks.append("an index of its shards")

    def _examine_format(self, folder: str, names: list[str], unstarted: list[str]) -> bool:
        """Say whether any file of a model is there."""
        indexes = [self._index(os.path.join(folder, name)) for name in names if INDEX.fullmatch(name)]
        listed = [sorted(set(index.values())) for index in indexes]
        loose = sorted(set(filter(WEIGHTS.fullmatch, names)).difference(*listed))
        has_model = has_indexed_model = False
        for files, index in [*zip(listed, indexes), *((files, {}) for files in _sets(loose))]:
            if not files or (not index and _is_passed_over(files[0], listed, has_indexed_model)):
                continue
            is_model = bool(index or folder or _MAIN.fullmatch(files[0]) or len(files) > 1)
            paths = [os.path.join(folder, name) for name in files]
            absent = [path for path in paths if not os.path.isfile(self._path(path))]
            lack = f"{len(absent)} of {len(paths)} shards ({_some(absent)})"
            if index and len(absent) == len(paths):
                unstarted.append(lack)
                continue
            self._examine_set([path for path in paths if path not in absent], {} if absent else index)
            has_model, has_indexed_model = has_model or is_model, has_indexed_model or bool(index)
            if absent:
                self.lacks.append(lack)
            elif is_model:
                self._complete.append(paths)
        return has_model

    def _examine_set(self, paths: list[str], index: dict[str, str]) -> None:
        unseen, unknown = set(index), []
        for path in paths:
            tensors = None
            try:
                if path in self._unfinished:
                    raise Damaged("has an .aria2 file beside it, so its download has not ended")
                tensors = check(self._path(path))
                self._tensors += tensors or ()
            except Damaged as why:
                self.damage.append(f"{path} {why}")
            except Opaque as why:
                self._opaque[path] = f"{path} {why}"
                if isinstance(why, UnknownFormat):
                    unknown.append(self._opaque[path])
            unseen.difference_update(index if tensors is None else tensors)
        if not self._opaque.keys() >= set(paths):  # The shards of a set have one format.
            self.damage += unknown
        if unseen:
            name = min(unseen)
            self.damage.append(f"{index[name]} does not hold {name}, as the index says it does")

    def _index(self, name: str) -> dict[str, str]:
        """Return the file of each tensor."""
        index = (self._json(name) or {}).get("weight_map")
        if isinstance(index, dict) and set(map(type, index.values())) == {str}:
            return index
        self.lacks.append(f"a readable {name}")
        return {}

    def _examine_config_and_tokenizer(self, names: list[str]) -> None:
        configs = {name: self._json(name) for name in _CONFIGS if name in names}
        tokenizers = list(filter(TOKENIZER.fullmatch, names))
        if not (configs or tokenizers or any(map(INDEX.fullmatch, names))):
            self.doubts.append("it has only weights, and no config that says what else they need")
            return
        if not configs:
            self.lacks.append(_CONFIGS[0])
        self.lacks += [f"a readable {name}" for name, config in configs.items() if config is None]
        settings = {name: self._json(name) for name in names if name.endswith(("_config.json", "_map.json"))}
        tokenizer_config = settings.get(_TOKENIZER_CONFIG) or {}
        auto_maps = [(config or {}).get("auto_map") for config in (*configs.values(), tokenizer_config)]
        code = set(named_files(auto_maps))
        self.lacks += sorted(code.difference(names))
        # An engine may have its own code for the model, but it runs the tokenizer's.
        tokenizer_code = {name for auto_map in auto_maps for name in _tokenizer_code(auto_map)}
        self.damage += missing_imports(self._folder, tokenizer_code.intersection(names), only_certain=True)
        self.doubts += self._likely_lacks(names, code, str(configs))
        cut = filter(self._is_cut, [*tokenizers, *sorted({*code, "merges.txt"}.intersection(names))])
        unreadable = (name for name, data in settings.items() if data is None)
        self.damage += [f"{name} is cut short or damaged" for name in (*cut, *unreadable)]
        # Only a model of speech, which spells letter by letter, has a vocabulary without merges.
        if tokenizers == ["vocab.json"] and "merges.txt" not in names and "CTC" not in str(configs):
            self.lacks.append("merges.txt")
        if tokenizers or any(_needs_no_tokenizer(config or {}, names) for config in configs.values()):
            return
        if _brings_its_own(tokenizer_config, names):
            self.doubts.append("its tokenizer is of a kind that is not known here")
        else:
            self.lacks.append("a tokenizer")

    def _likely_lacks(self, names: list[str], code: set[str], config: str) -> Iterator[str]:
        """These are only doubts, as an engine may have code of its own, or be told the rest by its flags."""
        yield from missing_imports(self._folder, code.intersection(names), only_certain=False)
        tokenizer_code = [name for name in names if re.fullmatch(r"tokenization_\w+\.py", name)]
        if tokenizer_code and _TOKENIZER_CONFIG not in names and code.isdisjoint(tokenizer_code):
            yield f"it has {tokenizer_code[0]}, but no {_TOKENIZER_CONFIG} that names it"
        is_described = re.search(r"quantiz|compression_config|quant\w*\.json", f"{config} {names}")
        if not is_described and any(name.endswith(_QUANTISED) for name in self._tensors):
            yield "its weights are quantised, but neither its config nor an hf_quant_config.json says how"

    def _is_cut(self, name: str) -> bool:
        with open(self._path(name), "rb") as file:
            start = file.read(len(LFS_POINTER))
            file.seek(max(file.seek(0, os.SEEK_END) - _END_BYTES, 0))
            end = file.read()
        if name in self._unfinished or start.startswith((LFS_POINTER, *ANNEX_POINTERS)):
            return True
        if TIKTOKEN.match(start):
            return ends_within_a_line(end)
        # Engines prefer a tokenizer.json, and going through a whole vocabulary is slow.
        if SENTENCEPIECE.match(start) and not os.path.exists(self._path("tokenizer.json")):
            with open(self._path(name), "rb") as file:
                return ends_among_its_pieces(file.read())
        if not name.endswith(".json"):
            return not any(start)
        # A tokenizer may have 30 MB. If it is indented, only its last brace starts a line.
        is_closed = _INDENTED.match(start) and end.rstrip().endswith(b"\n}")
        return not is_closed and self._json(name) is None

    def _json(self, name: str) -> dict[str, Any] | None:
        with open(self._path(name), "rb") as file:
            try:
                data = json.load(file)
            except (ValueError, RecursionError):
                data = None
        return data if isinstance(data, dict) else None

    def _text(self, name: str) -> str:
        with open(self._path(name), encoding="utf-8", errors="replace") as file:
            return file.read()

    def _path(self, *names: str) -> str:
        return os.path.join(self._folder, *names)


def _tokenizer_code(auto_map: object) -> list[str]:
    """Old versions of transformers wrote only the tokenizer's classes, as a list."""
    return named_files(auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map)


def _needs_no_tokenizer(config: dict[str, Any], names: list[str]) -> bool:
    """A draft model borrows that of the model for which it guesses, and an image model has none."""
    own_keys = (key for key in config if key.startswith(("draft_", "speculators_", "medusa_", "dflash_")))
    if _DRAFT.search(f"{config.get('architectures')} {config.get('model_type')} {next(own_keys, '')}"):
        return True
    if config.get("num_hidden_layers") == 1:  # The first EAGLE drafts call themselves plain Llamas.
        return True
    prepares_images = "preprocessor_config.json" in names or "pretrained_cfg" in config
    return prepares_images and not re.search("vocab_size|text_config", str(config))


def _brings_its_own(tokenizer_config: dict[str, Any], names: list[str]) -> bool:
    """A tokenizer with code of its own may read any file, but it does read one."""
    others = [name for name in names if re.search("vocab|token|bpe", name) and "config" not in name]
    return "auto_map" in tokenizer_config and any(not name.endswith((".py", "_map.json")) for name in others)
