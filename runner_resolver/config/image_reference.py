"""Container image references, in Docker's spelling or enroot's."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer

_LOWER = "abcdefghijklmnopqrstuvwxyz0123456789"
_ALPHANUMERIC = _LOWER + _LOWER.upper()
_HUB_API = "registry-1.docker.io"
# enroot does not map these to the API's host. That host itself stays: a site's credentials may name it.
_HUB_NAMES = ("docker.io", "index.docker.io")


def _made_of(text: str, edge: str, inner: str) -> bool:
    """Say whether `text` starts and ends with `edge` characters, and has only those and `inner`."""
    return bool(text) and text[0] in edge and text[-1] in edge and not text.strip(edge + inner)


class ImageReference:
    """`[REGISTRY(/|#)]NAME[:TAG][@sha256:DIGEST]`. Anything else raises NoAnswer.

    No part can be empty or start with a dot, so a file named after one stays in its directory.
    """

    def __init__(self, text: str) -> None:
        self.text = text.removeprefix("docker://")
        registry, rest = "", self.text
        if "#" in rest:
            registry, _, rest = rest.partition("#")
            self._require(bool(registry), "the registry before '#' is empty")
        elif "/" in rest:
            host, _, tail = rest.partition("/")
            if "." in host or ":" in host or host == "localhost":
                registry, rest = host, tail
        self.without_registry = rest
        # The second spelling is the one that `pyxis_name` gives.
        rest, marker, self.digest = rest.partition("@sha256:" if "@" in rest else ":sha256:")
        self.name, colon, self.tag = rest.partition(":")
        self.registry = "" if registry in _HUB_NAMES else registry

        host, port_colon, port = registry.partition(":")
        self._require(not registry or _made_of(host, _ALPHANUMERIC, ".-"), f"{host!r} is not a host name")
        self._require(not port_colon or _made_of(port, "0123456789", ""), f"{port!r} is not a port")
        self._require(
            "@" not in rest
            and (
                not marker or (len(self.digest) == 64 and _made_of(self.digest, _LOWER[26:] + "abcdef", ""))
            ),
            "a digest is @sha256: and 64 hex digits",
        )
        for part in self.name.split("/"):
            self._require(
                _made_of(part, _LOWER, "._-") and ".." not in part,
                f"{part!r} is not a name of lower-case letters, digits and . _ -",
            )
        valid_tag = _made_of(self.tag + "_", _ALPHANUMERIC + "_", ".-") and 0 < len(self.tag) <= 128
        self._require(not colon or valid_tag, f"{self.tag!r} is not a tag")

    def _require(self, holds: bool, problem: str) -> None:
        if not holds:
            raise NoAnswer(f"malformed image reference {self.text!r}: {problem}")

    def spellings(self) -> list[str]:
        """Return the reference with a slash and with a hash after its registry, if it names one."""
        host = self.text.removesuffix(self.without_registry)[:-1]
        return [f"{host}{mark}{self.without_registry}" for mark in "/#"] if host else []

    def pyxis_name(self) -> str:
        """Return the spelling that enroot 3 and 4 both read correctly, without `docker://`."""
        is_official = (self.registry or (self.digest and _HUB_API)) == _HUB_API and "/" not in self.name
        name = f"library/{self.name}" if is_official else self.name
        if not self.digest:
            name = f"{name}:{self.tag}" if self.tag else name
            return f"{self.registry}#{name}" if self.registry else name
        # enroot 3 cannot parse `@sha256:`, but passes a digest on when it stands in the tag's place.
        return f"{self.registry or _HUB_API}#{name}:sha256:{self.digest}"
