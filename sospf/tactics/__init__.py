"""Derived rules, and the API in which `proofs/` is written. docs/writing-proofs.md is its manual."""

from sospf.language.printing import show

from .failure import StepError
from .lemma import Chain, Fact, Lemma, at, save

__all__ = ["Chain", "Fact", "Lemma", "StepError", "at", "save", "show"]
