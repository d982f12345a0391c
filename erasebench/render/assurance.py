"""Say in plain words what an audit proves, what it only measured, and what neither covers.

A *bound* is a leakage that no attacker can exceed. The audit's own leakage is what its attackers
reached, which a better attacker may exceed.
"""

from erasebench.ranking.proof import ASSUMPTION, unproven_parts
from erasebench.results.audit import Audit
from erasebench.results.bound import Bound
from erasebench.text.wording import format_list

_BETTER_ATTACKER = "A better attacker, or one with more labelled rows, may find more."
_NEITHER = (
    "Covered by neither: data unlike these rows, so audit again when the data or the encoder "
    "changes. Someone who knows more about a row than its vector, or who combines several rows of "
    "one person. Any concept that was not named."
)


def assurance_paragraphs(audit: Audit) -> list[str]:
    """Return paragraphs on what is proven, on what is only measured, and on what is neither."""
    bounds = [bound for bound in audit.bounds if bound.says_something]
    if not bounds:
        measured = (
            "Only measured: every leakage in this report, which is a lower bound. "
            f"{_BETTER_ATTACKER} Someone who can call the eraser on inputs of their own can learn "
            "to undo it."
        )
        return [f"Proven: nothing. {_why_nothing_is_proven(audit)}", measured, _NEITHER]

    unproven = unproven_parts(audit)
    measured = "Only measured: how far below the bound the leakage really is."
    if unproven:
        measured = f"Only measured: {format_list(unproven)}. {_BETTER_ATTACKER}"
    return [_proven_paragraph(audit, bounds), measured, _NEITHER]


def _why_nothing_is_proven(audit: Audit) -> str:
    """Return the reason why an audit has no bound that says anything."""
    if audit.bound is None:
        return "This audit computed no upper bound on leakage."
    return (
        "A proof needs an eraser whose output takes only a few distinct values, and many new test "
        f"rows for each. Here: {audit.bound.source}."
    )


def _proven_paragraph(audit: Audit, bounds: list[Bound]) -> str:
    """Return the paragraph that states these bounds, and what they rest on."""
    # The bound of the whole concept only repeats the highest of its parts.
    parts = [bound for bound in bounds if bound.scope != "whole"] or bounds
    limits = "; ".join(f"{bound} for {_subject(audit, bound)}" for bound in parts)
    opening = "Proven, but only if the warnings above do not apply" if audit.doubts else "Proven"
    figures = "Each figure" if len(parts) > 1 else "That"
    return (
        f"{opening}: no attacker who sees one of these vectors can exceed a leakage of {limits}. "
        f"{figures} holds with 95% confidence, even against someone who has the eraser and any "
        f"number of labelled rows. {ASSUMPTION}"
    )


def _subject(audit: Audit, bound: Bound) -> str:
    """Return the words for what a bound is on, as in "the quartile of age"."""
    names = {"whole": audit.concept, "attribute": bound.name, "combination": "their combination"}
    name = names[bound.scope]
    if not bound.is_of_quartiles:
        return name
    if bound.scope == "attribute" or audit.kind == "continuous":
        return f"the quartile of {name}"
    return f"the quartile of any one dimension of {name}"
