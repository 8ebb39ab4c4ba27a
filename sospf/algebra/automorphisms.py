"""Finds the permutations of the variables that leave a problem as it is."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from sospf.kernel import Monomial, Polynomial

Renaming = dict[str, str]

_MAX_VARIABLES = 40
_MAX_STEPS = 20_000  # The search then stops with the subgroup that it has.
_MAX_CANDIDATES = 30  # For one image of one variable.


def rename_monomial(monomial: Monomial, renaming: Renaming) -> Monomial:
    return tuple(sorted([renaming[name] for name in monomial]))


def rename_polynomial(polynomial: Polynomial, renaming: Renaming) -> Polynomial:
    return Polynomial({rename_monomial(monomial, renaming): value for monomial, value in polynomial.terms.items()})


def find_automorphisms(names: Sequence[str], families: Sequence[Collection[Polynomial]]) -> list[Renaming]:
    """Generators of the group of renamings that map each family of polynomials onto itself."""
    if len(names) > _MAX_VARIABLES:
        return []
    sets = [set(family) for family in families]
    colours = _pair_colours(sets)
    steps = iter(range(_MAX_STEPS))

    def extensions(images: list[str]) -> Iterator[Renaming]:
        """The renamings that start with these images and keep all colours."""
        name, image = names[len(images) - 1], images[-1]
        if next(steps, None) is None or any(
            colours[name, a] != colours[image, b] for a, b in zip(names, images, strict=False)
        ):
            return
        if len(images) == len(names):
            yield dict(zip(names, images, strict=True))
        for other in sorted(set(names) - set(images), key=lambda other: (other != names[len(images)], other)):
            yield from extensions([*images, other])

    def keeps_problem(renaming: Renaming) -> bool:
        return all(rename_polynomial(polynomial, renaming) in family for family in sets for polynomial in family)

    # Level by level, one generator for each new image of a variable while all earlier ones stay fixed.
    generators: list[Renaming] = []
    for level in reversed(range(len(names))):
        orbit = {names[level]}
        for image in names[level + 1 :]:
            if image not in orbit:
                candidates = islice(extensions([*names[:level], image]), _MAX_CANDIDATES)
                generators += islice(filter(keeps_problem, candidates), 1)
                while fresh := {generator[name] for generator in generators for name in orbit} - orbit:
                    orbit |= fresh
    return generators


def _pair_colours(families: Sequence[Collection[Polynomial]]) -> Counter[tuple[str, str]]:
    """A number for each ordered pair of variables that no automorphism changes."""
    colours: Counter[tuple[str, str]] = Counter()
    for kind, family in enumerate(families):
        for polynomial in family:
            roles: Counter[str] = Counter()
            for monomial, value in polynomial.terms.items():
                powers, term = Counter(monomial), (kind, len(monomial), int(value.p) * 2, int(value.q))
                for a, i in powers.items():
                    roles[a] += hash((term, i))
                    for b, j in powers.items():
                        colours[a, b] += hash((term, i, j))
            colours.update({(a, b): hash((i, j)) for a, i in roles.items() for b, j in roles.items()})
    return colours
