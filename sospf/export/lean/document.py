"""A certificate as a standalone Lean 4 file, which needs no library and trusts nothing of ours."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from sospf.export.claims import ExportSource, collect_expectations, list_exponent_names, list_index_sets, select_claims
from sospf.kernel import (
    AlgebraicCounterexample,
    Claim,
    Counterexample,
    Expectation,
    InputError,
    Instance,
    NoProof,
    ProgramDual,
    Proof,
    Unbounded,
)
from sospf.language.functions import collect_functions
from sospf.language.printing import find_ambiguous_names

from .claims import write_counterexample_theorem, write_proof_theorem, write_unbounded_theorem
from .functions import uses_functions
from .writer import format_ordered_field, wrap_line

_HEADER = """\
/-!
Written by sospf from a checked certificate. Check it with `lean FILE`: it needs no library.

Read the {what} at the end{definitions}. All else is a proof, which Lean verifies.
The classes on `K` say that it is a linearly ordered field, such as ℚ or ℝ.
-/
set_option maxRecDepth 1000000
set_option maxHeartbeats 0
set_option linter.unusedVariables false
set_option linter.unusedSectionVars false
open Lean.Grind Std
"""
_EXPONENTS = """\
/-! ## What is proved -/

-- Exponents are natural numbers. Lean would settle on that anyway, but in time quadratic in their number.
local macro_rules | `($a ^ $n:num) => `($a ^ ($n : Nat))
"""
# Each optional part of the prelude, with the text that calls for it. No name of a user can hold these.
_OPTIONAL_PARTS = {
    "gram.lean": ("By.squares", "By.star"),
    "functions.lean": ("Sospf.abs", "Sospf.min", "Sospf.max", "Sospf.indicator"),
    "density.lean": ("By.density",),
    "hiding.lean": ("By.restateHiding", "frame : Frame"),
    "plain.lean": ("frame : Frame",),
}


def to_lean(source: ExportSource, sizes: Mapping[str, int] | None = None) -> str:
    """Export proofs, counterexamples and unbounded objectives as Lean theorems over any ordered field.

    Parameters
    ----------
    source
        A certificate, a claim, or a result that holds a certificate.
    sizes
        Sizes of index sets and values of exponents, such as ``{"n": 3, "t": 2}``. A lemma needs all that it has.

    Returns
    -------
    str
        A Lean 4 file that needs no library.

    Raises
    ------
    InputError
        If `source` holds no certificate, or a claim cannot be stated in Lean.
    """
    claims = select_claims(source)
    for number, claim in enumerate(claims, 1):
        if reason := _find_unsupported_feature(claim, sizes or {}):
            raise InputError(f"{f'claim {number}: ' * (len(claims) > 1)}{reason}")
    all_declarations, theorems = [], []
    for number, claim in enumerate(select_claims(source, sizes), 1):
        suffix = str(number) * (len(claims) > 1)
        if isinstance(claim, Counterexample):
            declarations, theorem = write_counterexample_theorem(claim, f"counterexample{suffix}")
        elif isinstance(claim, Unbounded):
            declarations, theorem = write_unbounded_theorem(claim, f"unbounded{suffix}")
        else:
            assert isinstance(claim, Proof)
            declarations, theorem = write_proof_theorem(_eliminate_substitutions(claim), f"claim{suffix}")
        all_declarations += declarations
        theorems.append(_format_spelling_comments(claim) + theorem)
    defines = any(map(_get_expectations, claims))
    header = _HEADER.format(what="theorem" + "s" * (len(theorems) > 1), definitions=", and the first section" * defines)
    return "\n".join(
        [header, *_prepend_prelude(all_declarations, ["expectation.lean"] * defines, theorems), _EXPONENTS, *theorems]
    )


def _format_spelling_comments(claim: Claim) -> str:
    assert not isinstance(claim, ProgramDual)  # It has no Lean theorem.
    if isinstance(claim, Unbounded):
        names = find_ambiguous_names([*claim.hypotheses, claim.objective >= 0])
    else:
        names = find_ambiguous_names([*claim.statement.hypotheses, claim.statement.goal])
    return "".join(f"-- {name} is one name, spelled {name!a}\n" for name in names)


def _get_expectations(claim: Claim) -> list[Expectation]:
    return collect_expectations(claim.statement.hypotheses) if isinstance(claim, Proof | Counterexample) else []


def _eliminate_substitutions(claim: Proof) -> Proof:
    """The steps under Ẽ can hold no substitution, and replaying the proof removes them."""
    from sospf.tactics.instantiate import instantiate
    from sospf.tactics.specialization import eliminate_exponents

    claim, _ = eliminate_exponents(claim, {})  # A statement with no exponent may still have a proof by induction.
    if not _get_expectations(claim) or all(step.rule != "substitute" for step in claim.theorem.steps()):
        return claim
    return instantiate(claim, {})


def _find_unsupported_feature(claim: Claim, sizes: Mapping[str, int]) -> str:
    if isinstance(claim, NoProof | ProgramDual):
        return "that no proof of some degree exists cannot be written in Lean; use --to latex or --to html"
    if isinstance(claim, Instance):
        return "a theorem at stored data cannot be written in Lean; use --to latex or --to html"
    if isinstance(claim, AlgebraicCounterexample):
        return "an ordered field need not have the irrational numbers of this claim; use --to latex or --to html"
    if isinstance(claim, Counterexample) and collect_functions([*claim.statement.formulas, claim.statement.goal]):
        return "a counterexample with a root, abs, min, max or logic cannot be written in Lean; use --to latex"
    if isinstance(claim, Proof) and _get_expectations(claim) and uses_functions(claim):
        return "Ẽ cannot be written in Lean together with a root, abs, min, max or logic; use --to latex"
    if not isinstance(claim, Proof):
        return ""
    if len(_get_expectations(claim)) > 1:
        return "a theorem in Lean can have only one pseudo-expectation; use --to latex or --to html for this claim"
    flags = dict.fromkeys(list_index_sets(claim.statement), "--size")
    flags |= dict.fromkeys(list_exponent_names(claim.statement), "--exponent")
    if missing := [name for name in flags if name not in sizes]:
        options = " ".join(f"{flags[name]} {name}=2" for name in missing)
        return f"Lean gets this lemma at chosen sizes: add {options} (in Python, sizes={dict.fromkeys(missing, 2)})"
    return ""


def _prepend_prelude(declarations: Sequence[str], definitions: Sequence[str], theorems: Sequence[str]) -> list[str]:
    proofs = "\n".join(map(wrap_line, declarations))
    text = "\n".join([proofs, *theorems])
    needed = [name for name, lemmas in _OPTIONAL_PARTS.items() if any(lemma in text for lemma in lemmas)]
    names = [*definitions, "rules.lean", *needed]
    parts = [files(__package__).joinpath(name).read_text(encoding="utf-8") for name in names]
    opening = f"namespace Sospf\nvariable {format_ordered_field('K')}\n"
    return [opening, *parts, "/-! ## The certificate -/\n", proofs, "end Sospf\n"]
