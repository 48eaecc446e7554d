"""Which flags a source declares, and when it is not understood."""

import argparse
import contextlib
import io
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.engines.declarations import read_parser
from runner_resolver.engines.flags import Flag, Parser, objection
from runner_resolver.engines.python import Package, Unclear


def read(args, **others):
    files = {f"src/toy/{name}.py": dedent(text).encode() for name, text in {"args": args, **others}.items()}
    return read_parser(Package("src/toy", files, files.__getitem__), ["args.py"])


def sure(parser):
    return {name: list(flag.choices) for name, flag in parser.flags.items() if not flag.is_guess}


def test_calls_with_aliases_negations_and_choices_from_other_files():
    parser = read(
        """
        from .choices import KINDS
        def fill(parser):
            group = parser.add_argument_group()
            group.add_argument("--size", "--count", "-n", type=int, choices=(1, 2))
            parser.add_argument("--kind", choices=["auto", *KINDS] + sorted({"last": 1}))
            parser.add_argument("--fast", action=argparse.BooleanOptionalAction)
            parser.add_argument("--quiet", action="store_true")
            parser.add_argument("model")
        """,
        choices="KINDS = ['a', 'b']",
    )
    expected = {"--size": ["1", "2"], "--count": ["1", "2"], "--kind": ["auto", "a", "b", "last"]}
    assert sure(parser) == {**expected, "--fast": [], "--no-fast": [], "--quiet": []}


@pytest.mark.parametrize(
    ("above", "options"),
    [
        ("", "choices=['a'] + registered()"),
        ("KINDS = ['a']\nif gpu: KINDS.append('b')", "choices=KINDS"),
        ("KINDS = ['a']\nKINDS += more", "choices=KINDS"),
        ("KINDS = ['a']\nif gpu: KINDS = ['b']", "choices=KINDS"),
        ("from other import KINDS", "choices=KINDS"),
        ("KINDS = KINDS", "choices=KINDS"),
        ("", "choices=['a'], type=str.lower"),
        ("parser.add_argument('--kind', choices=['b'])", "choices=['a']"),
    ],
)
def test_choices_that_are_not_spelt_out_allow_anything(above, options):
    assert sure(read(f"{above}\nparser.add_argument('--kind', {options})")) == {"--kind": []}


def test_annotated_fields_also_of_the_classes_in_a_list():
    parser = read(
        """
        from toy.fields import Model
        PARTS = [Model]
        def fill(parser):
            add_from_dataclass(parser, Everything)
        """,
        tools="from typing import Annotated\nA = Annotated",
        fields="""
        from toy.tools import A
        class Model:
            model_path: A[str, Arg(help="", aliases=["--model"])]
            tp: A[int, Arg(cli_name="--tensors", choices=[1, 2]), Group("x")] = 1
            mode: A[Optional[Literal["a", "b"]], "The mode."] = None
            hidden: A[int, Arg(no_cli=True)] = 0
            plain: dict[str, int]
        """,
    )
    assert sure(parser) == {"--model-path": [], "--model": [], "--tensors": ["1", "2"], "--mode": ["a", "b"]}


def test_the_fields_of_a_class_that_declares_them_in_a_loop():
    parser = read(
        """
        class Base:
            log_it: bool
            def fill(cls, parser):
                for key, value in get_kwargs(cls).items():
                    parser.add_argument(f"--{key.replace('_', '-')}", **value)
        class Front(Base):
            host: str
        class Other:
            unrelated: str
        """
    )
    assert set(parser.flags) == {"--log-it", "--no-log-it", "--host"}


def test_arguments_that_come_from_the_type_of_a_field():
    parser = read(
        """
        from toy.config import Cache
        OPPOSITES = {"--enable-": "--disable-"}
        def fill(parser):
            cache, changed = None, None
            kwargs = get_kwargs(Cache)
            parser.add_argument("--dtype", **kwargs["dtype"])
            parser.add_argument("--open", **kwargs["open"])
            parser.add_argument("--enable-it", **kwargs["enable_it"])
            lowered = kwargs["dtype"]
            lowered["type"] = str.lower
            parser.add_argument("--lowered", **lowered)
        """,
        config="""
        Kind = Literal["auto", "fp8"]
        class Cache:
            dtype: Kind | None
            open: Kind | str
            enable_it: bool
        """,
    )
    negations = {"--enable-it": [], "--no-enable-it": [], "--disable-it": []}
    assert sure(parser) == {"--dtype": ["auto", "fp8"], "--open": [], "--lowered": [], **negations}


def test_wrappers_loops_and_a_parser_that_is_handed_on():
    parser = read(
        """
        from toy.group import Group
        from engine import Engine
        GONE = {"--old": "use --new"}
        def parse():
            own = argparse.ArgumentParser()
            group = Group()
            group.add_arguments(own)
            Engine.add_cli_args(own)
            for flag, advice in GONE.items():
                own.add_argument(flag, action=Stop, error_message=f"{flag} is gone; {advice}")
            action.choices = list(action.choices) + ["more"]
        """,
        group="""
        def add_argument(parser, *, flag_name, **options):
            parser.add_argument(flag_name, **options)
        class Group:
            def add_arguments(self, parser):
                add_argument(parser, flag_name="--new", obsolete_flag="--older")
                add_negatable_bool_argument(parser, flag_name="--on")
        """,
    )
    assert set(sure(parser)) == {"--old", "--new", "--older", "--on", "--no-on"}
    assert objection([parser], "--old", []).text == "refuses --old: --old is gone; use --new"
    assert objection([parser, Parser({"--kind": Flag(["a"])})], "--kind", ["more"]) is None


FIELDS = "".join(f"    field_{number}: int\n" for number in range(11))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("for name in names():\n  parser.add_argument(name)", "args.py:2 is computed"),
        ("parser.add_argument(*names)", "args.py:1 is computed"),
        ("class A:\n  x: Annotated[int, Arg(aliases=more())]", "args.py:2 is computed"),
        ("from toy.gone import add_more\ndef f(parser): add_more(parser)", "code that cannot be found"),
        ("def f(parser):\n  for one in plugins(): one.add_to(parser)", "code that cannot be found"),
        ("def f(parser): add_from_dataclass(parser, A)", "none was found"),
        (
            "from toy.gone import B\nclass A: pass\nALL = [A, B]\ndef f(parser): by_dataclass(parser)",
            "cannot be found",
        ),
        (
            "from toy.gone import B\nclass A(B):\n  def f(parser): parser.add_argument('--a')",
            "cannot be found",
        ),
        (f"class A:\n{FIELDS}    def f(parser): parser.add_argument('--a')", "11 of the 11 fields"),
        ("def f(:", "cannot parse"),
        ("x = '\0'", "cannot parse"),
    ],
)
def test_a_source_that_is_half_understood_gives_no_parser(source, reason):
    with pytest.raises(Unclear, match=reason):
        read(source)


def test_the_source_is_never_run(tmp_path):
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    read(f"{call}\nparser.add_argument('--a', choices=[{call}])")
    assert not (tmp_path / "ran").exists()


NAMES = st.text("ab-", min_size=1, max_size=4).map("--a{}".format)


@given(st.sets(NAMES, max_size=6), NAMES, st.sampled_from("xy"))
def test_it_takes_what_argparse_takes(declared, name, value):
    real = argparse.ArgumentParser(add_help=False)
    for one in declared:
        real.add_argument(one, choices=["x"])
    is_taken = False
    with contextlib.suppress(SystemExit), contextlib.redirect_stderr(io.StringIO()):
        is_taken = bool(real.parse_args([name, value]))
    assert (objection([Parser(dict.fromkeys(declared, Flag(["x"])))], name, [value]) is None) == is_taken
