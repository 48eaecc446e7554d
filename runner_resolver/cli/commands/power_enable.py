"""`power enable`."""

from __future__ import annotations

import difflib
import os

from runner_resolver.base.errors import UsageError, printable
from runner_resolver.base.files import require_writable, write_atomically
from runner_resolver.base.findings import has_errors
from runner_resolver.base.page import count
from runner_resolver.cli.checkouts import checkout_of_masters, masters_of, workspace_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show_findings, tally
from runner_resolver.cli.selection import selected_benchmarks
from runner_resolver.jobs.masters import is_master, read_master
from runner_resolver.jobs.power_recipes import Enrolment
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.tree import RecipeTree, recipe_directory, recipe_folder
from runner_resolver.recipe.variants import select, split_selector


def enable(call: Invocation) -> int:
    arguments = call.arguments
    checking, dry_run = arguments.has("--check"), arguments.has("--dry-run")
    enrolment = _enrolment(call)
    # Every edit is worked out before the first is written, so that a refusal changes nothing.
    edits = [] if checking or has_errors(enrolment.findings) else enrolment.edits()
    findings = list(dict.fromkeys([*enrolment.findings, *enrolment.unread]))
    findings += enrolment.missing() if checking else []
    for before, _ in () if dry_run else edits:
        require_writable(before.path)
    for before, after in edits:
        if not dry_run:
            write_atomically(before.path, after.content)
        if arguments.format != "json":
            call.print(_diff(before, after) if dry_run else printable(f"{before.path}: power enabled"))

    enrolled = [recipe.name for recipe in enrolment.enrolled()]
    if arguments.format == "json":
        changed = [before.path for before, _ in edits]
        call.print_json(
            {"enrolled": enrolled, "changed": changed, "findings": [item.as_json() for item in findings]}
        )
    else:
        show_findings(call, findings)
        outcome = f"{count(len(edits), 'file')} {'would change' if dry_run else 'changed'}"
        summary = f"{count(len(enrolled), 'recipe')} enrolled; {tally(findings) if checking else outcome}"
        (call.tell if dry_run else call.print)(summary)
    return int(has_errors(findings) or bool(checking and enrolment.unread))


def _enrolment(call: Invocation) -> Enrolment:
    enrolment = Enrolment()
    benchmarks = []
    for argument in call.arguments.operands or masters_of(call):
        path, selector = split_selector(argument)
        document = Document(path)
        if is_master(document):
            benchmarks += read_master(document)
        else:
            recipes, site = select(document, selector), call.site()
            for recipe in recipes:
                enrolment.add_recipe(recipe, site)
    if benchmarks and call.arguments.selects_jobs:
        benchmarks = selected_benchmarks(call, checkout_of_masters(call), benchmarks)
    if benchmarks:
        directory = call.arguments.get("--recipes")
        if not (directory or call.arguments.operands):
            directory = recipe_directory(call.config(), workspace_of(call))
        if not directory:
            usual = recipe_folder(call.config())
            raise UsageError(f"master files need the folder of their recipes: pass --recipes {usual}")
        tree = RecipeTree(call.config(), directory)
        with call.progress("reading recipes") as update:
            for done, benchmark in enumerate(benchmarks):
                enrolment.add_benchmark(call.config(), benchmark, tree)
                update(done, len(benchmarks))
            if call.arguments.has("--check") and not call.arguments.selects_jobs:
                enrolment.add_unnamed(tree)
    return enrolment


def _diff(before: Document, after: Document) -> str:
    old, new = (document.text.splitlines() for document in (before, after))
    name = os.path.normpath(before.path)
    return "\n".join(map(printable, difflib.unified_diff(old, new, name, name, lineterm="")))
