"""The lookups that every launcher makes. Each imports only what it needs: start-up is its whole cost."""

from __future__ import annotations

from runner_resolver.base.errors import UsageError
from runner_resolver.cli.exports import print_exports
from runner_resolver.cli.invocation import Invocation


def model(call: Invocation) -> int:
    from runner_resolver.lookup.models import resolve_model

    site = call.site()
    return print_exports(call, site, resolve_model(site, call.arguments.get("--fallback-model-path")))


def paths(call: Invocation) -> int:
    from runner_resolver.lookup.directories import resolve_paths, to_create, variable_name

    site, arguments = call.site(), call.arguments
    if arguments.has("--to-create") and arguments.format == "json":
        call.print_json({"to_create": to_create(site)})
    elif arguments.has("--to-create"):
        if arguments.format != "shell":
            raise UsageError(f"--to-create prints no variables, so it has no --format {arguments.format}")
        call.print_verbatim("".join(f"{path}\n" for path in to_create(site)))
    elif not arguments.operands:
        print_exports(call, site, resolve_paths(site))
    elif arguments.format == "shell":
        call.print_verbatim(f"{site.directory(arguments.operands[0])}\n")
    else:
        print_exports(call, site, {variable_name(key): site.directory(key) for key in arguments.operands})
    return 0


def image(call: Invocation) -> int:
    from runner_resolver.lookup.images import resolve_image

    site, operands = call.site(), call.arguments.operands
    reference = operands[0] if operands else site.job.require("IMAGE", "`image` without a REF")
    return print_exports(call, site, resolve_image(site, reference))


def cluster(call: Invocation) -> int:
    from runner_resolver.lookup.scheduler import resolve_cluster

    site = call.site()
    return print_exports(call, site, resolve_cluster(site))
