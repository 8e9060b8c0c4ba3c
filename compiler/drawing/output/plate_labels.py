"""Moving plates' labels out of the way of arrows, which Graphviz draws straight through them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_POINTS_AN_INCH = 72
_GAP = 3  # points around a label
_INSET = 8  # points from the outline, whose corners are round
_STEP = 4  # points between the places that are tried
_T = np.linspace(0, 1, 33)[:, None]
_BEZIER = np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])

Boxes = np.ndarray  # a row for each: its left, bottom, right and top


def plates_of(graph: Any) -> Iterator[Any]:
    """Of a `pygraphviz.AGraph`, at any depth."""
    for inner in graph.subgraphs():
        if (inner.name or "").startswith("cluster"):
            yield inner
        yield from plates_of(inner)


def move_labels_clear(graph: Any) -> bool:
    """Whether each plate of a graph that has been laid out has room for its label."""
    plates = [plate for plate in plates_of(graph) if plate.graph_attr.get("lp")]
    if not plates:
        return True
    obstacles = np.vstack([*map(_arrow_boxes, graph.edges()), *map(_shape_box, graph.nodes())])
    stuck = [plate for plate in plates if not _move_label(plate, obstacles)]
    return not stuck


def _move_label(plate: Any, obstacles: Boxes) -> bool:
    """To the free place that is nearest a corner, along the bottom or the top."""
    half = _size(plate.graph_attr, "lwidth", "lheight") / 2
    left, bottom, right, top = outline = _numbers(plate.graph_attr["bb"])
    inner = [_numbers(other.graph_attr["bb"]) for other in plates_of(plate)]
    near = np.vstack([obstacles[_meet(obstacles, outline)], *inner])
    first, last = left + _INSET + half[0], right - _INSET - half[0]
    for shift in np.arange(0, max(last - first, 0) / 2 + 1, _STEP):
        for y in (bottom + _GAP + half[1], top - _GAP - half[1]):
            for x in (last - shift, first + shift):
                if not _meet(near, _box_around(np.array([x, y]), half + _GAP)).any():
                    plate.graph_attr["lp"] = f"{x:.2f},{y:.2f}"
                    return True
    return False


def _meet(boxes: Boxes, box: np.ndarray) -> np.ndarray:
    (left, bottom, right, top), sides = box, boxes.T
    return np.asarray(
        (sides[0] < right) & (sides[1] < top) & (sides[2] > left) & (sides[3] > bottom)
    )


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(","), float)


def _size(attributes: Any, *sides: str) -> np.ndarray:
    return np.array([float(attributes[side]) * _POINTS_AN_INCH for side in sides])


def _box_around(centre: np.ndarray, half: Any) -> np.ndarray:
    return np.array([*(centre - half), *(centre + half)])


def _shape_box(node: Any) -> np.ndarray:
    return _box_around(_numbers(node.attr["pos"]), _size(node.attr, "width", "height") / 2)


def _arrow_boxes(edge: Any) -> Boxes:
    """Its `pos` has the tip as `e,x,y`, and then the control points of cubic Bézier curves."""
    words = (edge.attr.get("pos") or "").replace(";", " ").split()
    if not words or edge.attr.get("style") == "invis":
        return np.empty((0, 4))
    controls = np.array([word.split(",") for word in words if word[0] not in "es"], float)
    line = np.vstack([_BEZIER @ controls[at : at + 4] for at in range(0, len(controls) - 3, 3)])
    boxes = [np.hstack([np.minimum(line[:-1], line[1:]), np.maximum(line[:-1], line[1:])])]
    boxes += [_box_around(_numbers(word[2:]), _STEP) for word in words if word[0] in "es"]
    if label := edge.attr.get("label"):
        boxes.append(_box_around(_numbers(edge.attr["lp"]), [3 * len(label), 6]))  # at 10 points
    return np.vstack(boxes)
