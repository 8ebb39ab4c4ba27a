"""The graph of a proof, as SVG: hypotheses and squares above, the conclusion at the bottom."""

from collections import defaultdict
from dataclasses import dataclass, field
from html import escape
from statistics import fmean
from typing import NamedTuple

from sospf.kernel import Formula, Proof, Theorem
from sospf.kernel.terms import iterate_postorder
from sospf.language.printing import show
from sospf.language.proof_printer import Step, build_outline

MAX_NODES = 300
_MAX_BOXES_PER_ROW = 5
_GAP = 12
_CAPTION_LENGTH = 24
_TOOLTIP_TERMS = 12


@dataclass(eq=False)
class _Node:
    kind: str  # its class in page.css
    mark: str  # the short label used in a wide graph
    title: str
    caption: str
    inputs: list[_Node] = field(default_factory=list)


class _Box(NamedTuple):
    width: int
    height: int
    pitch: int  # of the rows


_LARGE, _SMALL = _Box(168, 42, 76), _Box(38, 24, 58)


def render_proof_graph(claim: Proof) -> str:
    """Render the proof as SVG, numbered like the written proof, or a notice if it exceeds `MAX_NODES`."""
    root = _build_nodes(claim, build_outline(claim.theorem))
    nodes = list(iterate_postorder([root], lambda node: node.inputs))
    if len(nodes) > MAX_NODES:
        return f"<p>The graph of this proof has {len(nodes):,} nodes, too many to draw.</p>"
    cells = _compute_layout(nodes)
    box = _LARGE if max(column for column, _ in cells.values()) < _MAX_BOXES_PER_ROW else _SMALL
    positions = {node: (round(column * (box.width + _GAP)), row * box.pitch) for node, (column, row) in cells.items()}
    width, height = (max(position[axis] for position in positions.values()) + box[axis] for axis in (0, 1))
    edges = [_render_edge(positions[source], positions[node], box) for node in nodes for source in node.inputs]
    frame = f'width="{width}" viewBox="0 0 {width} {height}" role="img" aria-label="The graph of the proof"'
    svg = "\n".join(
        [f"<svg {frame}>", *edges, *(_render_node(node, *positions[node], box) for node in nodes), "</svg>"]
    )
    key = "<p>Steps are numbered as below, H marks a hypothesis and □ squares. Point at one to read it.</p>"
    return f'<div class="graph">{svg}{key * (box is _SMALL)}</div>'


def _build_nodes(claim: Proof, steps: list[Step]) -> _Node:
    given = {hypothesis: str(k) for k, hypothesis in enumerate(claim.statement.hypotheses, 1)}
    assumed: dict[Formula, _Node] = {}
    step_nodes: dict[Theorem, _Node] = {}

    def get_assumption_node(formula: Formula) -> _Node:
        if formula not in assumed:
            position = given.get(formula, "")
            title = f"hypothesis {position}" if position else "assumption"
            assumed[formula] = _Node("given", f"H{position}", title, show(formula, limit=_TOOLTIP_TERMS))
        return assumed[formula]

    for number, step in enumerate(steps, 1):
        fact = step.theorem
        descendants = list(iterate_postorder([fact], lambda part: () if part in step_nodes else part.premises))
        inputs = [step_nodes[part] for part in descendants if part in step_nodes]
        leaves = [part for part in descendants if part not in step_nodes]
        inputs += dict.fromkeys(get_assumption_node(leaf.arguments[0]) for leaf in leaves if leaf.rule == "assume")
        inputs += _build_square_nodes(leaves) if fact.premises else []
        rule = fact.rule.replace("_", " ") if step.summands is None or not fact.premises else "identity"
        title = f"({number}) {rule}" if len(steps) > 1 else rule
        step_nodes[fact] = _Node(
            "squares" if fact.rule in ("square", "gram") else "step",
            str(number),
            title,
            show(fact.conclusion, limit=_TOOLTIP_TERMS),
            inputs,
        )
    step_nodes[claim.theorem].kind = "goal"
    return step_nodes[claim.theorem]


def _build_square_nodes(leaves: list[Theorem]) -> list[_Node]:
    sides = sorted((len(leaf.arguments[0]) for leaf in leaves if leaf.rule == "gram"), reverse=True)
    squares = [leaf.conclusion.left for leaf in leaves if leaf.rule == "square"]
    nodes = []
    if sides:
        title = f"{len(sides)} Gram matrices" if len(sides) > 1 else "Gram matrix"
        nodes.append(_Node("squares", "□", title, f"of side {', '.join(map(str, sides))}"))
    if squares:
        caption = ", ".join(show(square, limit=_TOOLTIP_TERMS) for square in squares[:_TOOLTIP_TERMS])
        nodes.append(_Node("squares", "□", f"{len(squares)} squares" if len(squares) > 1 else "square", caption))
    return nodes


def _compute_layout(nodes: list[_Node]) -> dict[_Node, tuple[float, int]]:
    """Assign each node a column near those of its users, and the row above the highest of them."""
    users: defaultdict[_Node, list[_Node]] = defaultdict(list)
    depths: dict[_Node, int] = {}
    layers: defaultdict[int, list[_Node]] = defaultdict(list)
    for node in reversed(nodes):
        depths[node] = max((depths[user] + 1 for user in users[node]), default=0)
        layers[depths[node]].insert(0, node)
        for source in node.inputs:
            users[source].append(node)
    columns: dict[_Node, float] = {}
    widest = max(map(len, layers.values()))
    for depth in range(len(layers)):
        preferred = {
            node: fmean([columns[user] for user in users[node]] or [(widest - 1) / 2]) for node in layers[depth]
        }
        first = min(max(fmean(preferred.values()) - (len(preferred) - 1) / 2, 0), widest - len(preferred))
        columns.update((node, first + k) for k, node in enumerate(sorted(preferred, key=preferred.__getitem__)))
    return {node: (columns[node], len(layers) - 1 - depths[node]) for node in nodes}


def _render_edge(source: tuple[int, int], target: tuple[int, int], box: _Box) -> str:
    x, y, to_x, to_y = source[0] + box.width // 2, source[1] + box.height, target[0] + box.width // 2, target[1]
    # An edge that skips rows bows out, or it would hide behind the boxes between.
    bow = box.width if to_y - y > box.pitch and abs(to_x - x) < box.width else 0
    middle = (y + to_y) // 2
    return f'<path d="M{x} {y} C{x + bow} {middle} {to_x + bow} {middle} {to_x} {to_y}"/>'


def _render_node(node: _Node, x: int, y: int, box: _Box) -> str:
    caption = node.caption if len(node.caption) <= _CAPTION_LENGTH else node.caption[: _CAPTION_LENGTH - 1] + "…"
    lines = enumerate([node.title, caption] if box is _LARGE else [node.mark], 1)
    tooltip = escape(f"{node.title}: {node.caption}")
    texts = "".join(f'<text x="{box.width // 2}" y="{16 * k}">{escape(line)}</text>' for k, line in lines)
    return (
        f'<g class="{node.kind}" transform="translate({x} {y})"><title>{tooltip}</title>'
        f'<rect width="{box.width}" height="{box.height}" rx="6"/>{texts}</g>'
    )
