"""A pattern of a `case` is hidden if an earlier one takes all that it matches."""

import pytest

from runner_resolver.scripts.cases import hidden_patterns
from runner_resolver.scripts.reader import parse


@pytest.mark.parametrize(
    ("arms", "hidden"),
    [
        ("*) ;; a) ;;", ["a"]),
        ("a/*) ;; b | a/*/c) ;;", ["a/*/c"]),
        ("*/x/*) ;; a/*/x/*) ;; a/*) ;;", ["a/*/x/*"]),
        ("'a') ;; a) ;;", ["a"]),
        ("a/b) ;; a/*) ;; *) ;;", []),
        ("'*') ;; a) ;; *) ;;", []),
        ("'a?') ;; a? | ab) ;;", []),
        ("a?) ;; a*) ;;", []),
        ("$A) ;; a) ;;", []),
        ("*) ;;& a) ;;", []),
        ("*) ;; a) ;& b) ;;", ["a"]),
    ],
)
def test_hidden_patterns(arms, hidden):
    [case] = parse(f"case $JOB in {arms} esac").body
    assert [word.written for word, _ in hidden_patterns(case)] == hidden
