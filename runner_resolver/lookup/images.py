"""The squash file of an image, and how the cluster gets it."""

from __future__ import annotations

from runner_resolver.config.image_reference import ImageReference
from runner_resolver.errors import NoAnswer
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.config.data import Variant
    from runner_resolver.lookup.site import Exports

_DEFAULT_LOCK_SECONDS = "600"
_MAX_FILE_NAME = 255


def resolve_image(site: Site, text: str) -> Exports:
    reference = ImageReference(text)
    return place_image(site.with_job(IMAGE=reference.text), reference)


def place_image(site: Site, reference: ImageReference) -> Exports:
    """Apply the rule that fits the job to a reference."""
    where = ("images", site.label)
    rules = site.config.section("images").get(site.label)
    rule, place = site.select(rules, where) or ({"import": "compute"}, where)
    site.note((*place, "import"), f"import: {rule['import']}")

    exports: Exports = {
        "SQUASH_FILE": None,
        "ENROOT_URI": f"docker://{reference.pyxis_name()}",
        "IMAGE_IMPORT": rule["import"],
        "IMAGE_LOCK_TIMEOUT": None,
    }
    if rule["import"] != "direct":
        directory = site.expand(rule.get("directory", "${squash-dir}"))
        exports["SQUASH_FILE"] = f"{directory.rstrip('/')}/{_file_name(rule, reference)}"
    if rule["import"] in ("login", "compute"):
        seconds = site.resolve(rule.get("lock-timeout"), (*place, "lock-timeout")) or _DEFAULT_LOCK_SECONDS
        exports["IMAGE_LOCK_TIMEOUT"] = whole_number(seconds, "the lock timeout")
    return exports


def squash_file(site: Site, text: str) -> str:
    """Return what to give pyxis for an image: its squash file, or its name where pyxis pulls it."""
    return resolve_image(site, text)["SQUASH_FILE"] or ImageReference(text).pyxis_name()


def whole_number(text: str, what: str) -> str:
    digits = text.replace("_", "")
    if not (digits.isascii() and digits.isdigit()):
        raise NoAnswer(f"{what} must be a whole number, not {text!r}")
    return digits


def _file_name(rule: Variant, reference: ImageReference) -> str:
    if "file" in rule:
        return str(rule["file"])
    name = reference.without_registry if rule.get("drop-registry") else reference.text
    name = name.translate(dict.fromkeys(b"/:@#", rule.get("separator", "_"))) + ".sqsh"
    if len(name) > _MAX_FILE_NAME:
        raise NoAnswer(f"image reference {reference.text!r} is too long for a file name")
    return name
