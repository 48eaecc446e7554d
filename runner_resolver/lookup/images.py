"""The squash file of an image, and how the cluster gets it."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.sections import ImageRule
from runner_resolver.config.values import NOTHING
from runner_resolver.lookup.site import Exports, Site
from runner_resolver.node.presence import FILE, PRESENT

# The kinds of `import` for which the importer makes the file.
IMPORTED = {"login", "compute"}
_DEFAULT_LOCK_SECONDS = "600"
_DEFAULT_RULE = ImageRule(NOTHING)
_MAX_FILE_NAME = 255


def resolve_image(site: Site, text: str) -> Exports:
    """Apply the rule that fits the job to a reference."""
    reference = ImageReference(text)
    site = site.with_job(IMAGE=reference.text)
    rule = site.select(site.facts.images)
    site.note(rule.place.at("import") if rule else None, f"import: {(rule or _DEFAULT_RULE).how}")
    rule = rule or _DEFAULT_RULE

    how, file, seconds = rule.how, None, None
    if how != "direct":
        directory = site.expand(rule.directory) if rule.directory else site.directory("squash-dir")
        file = f"{directory.rstrip('/')}/{_file_name(rule, reference)}"
    if how == "if-present" and file:
        state = site.look(file, FILE)
        site.note(rule.place, f"{file}: {state}")
        how, file = ("pre-staged", file) if state == PRESENT else ("direct", None)
    if how in IMPORTED:
        seconds = whole_number(site.text(rule.lock_timeout) or _DEFAULT_LOCK_SECONDS, "the lock timeout")
    return {
        "SQUASH_FILE": file,
        "ENROOT_URI": f"docker://{reference.pyxis_name()}",
        "IMAGE_IMPORT": how,
        "IMAGE_LOCK_TIMEOUT": seconds,
    }


def image_directories(site: Site) -> dict[str, set[str]]:
    """Return each directory that the images of any job can be in, with the kinds of import that use it.

    A directory whose name depends on a job that is not given is left out.
    """
    rules = site.facts.images
    found: dict[str, set[str]] = {}
    for rule in rules if rules and not rules[-1].when else [*rules, _DEFAULT_RULE]:
        for path in () if rule.how == "direct" else site.every_path(rule.directory or "${squash-dir}"):
            found.setdefault(path.rstrip("/") or "/", set()).add(rule.how)
    return found


def enroot_folders(site: Site) -> dict[str, str]:
    """Return a path, or `private`, for each of enroot's variables that is not left as the site has it."""
    folders = {}
    for name, setting in site.facts.enroot.items():
        try:
            if folder := site.text(setting):
                folders[name] = folder
        except UsageError as error:  # A missing HOME is no reason to refuse a job.
            site.warn(setting[0].place, f"{name} is left as the site has it: {error}")
    return folders


def squash_file(site: Site, text: str) -> str:
    """Return what to give pyxis for an image: its squash file, or its name where pyxis pulls it."""
    return resolve_image(site, text)["SQUASH_FILE"] or ImageReference(text).pyxis_name()


def whole_number(text: str, what: str) -> str:
    digits = text.replace("_", "")
    if not (digits.isascii() and digits.isdigit()):
        raise NoAnswer(f"{what} must be a whole number, not {text!r}")
    return digits


def _file_name(rule: ImageRule, reference: ImageReference) -> str:
    if rule.file:
        return rule.file
    name = reference.without_registry if rule.drops_registry else reference.text
    name = name.translate(dict.fromkeys(b"/:@#", rule.separator)) + ".sqsh"
    if len(name) > _MAX_FILE_NAME:
        raise NoAnswer(f"image reference {reference.text!r} is too long for a file name")
    return name
