"""Moving plates' labels out of the way of arrows, which Graphviz draws straight through them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_POINTS_AN_INCH = 72
_GAP = 3  # points around a label
_INSET = 8  # points from the outline, whose corners are round
_STEP = 4  # points between the places that are tried, and along an arrow


def plates_of(graph: Any) -> Iterator[Any]:
    """Of a `pygraphviz.AGraph`, at any depth."""
    for inner in graph.subgraphs():
        if (inner.name or "").startswith("cluster") and inner.graph_attr.get("label"):
            yield inner
        yield from plates_of(inner)


def move_labels_clear(graph: Any) -> bool:
    """Whether each plate of a graph that has been laid out has room for its label."""
    plates = [plate for plate in plates_of(graph) if plate.graph_attr.get("lp")]
    if not plates:
        return True
    # Each obstacle is a box: its centre, and half its size.
    obstacles = np.concatenate([*map(_arrow_boxes, graph.edges()), *map(_shape_box, graph.nodes())])
    is_clear = True
    for plate in plates:
        size = [float(plate.graph_attr[side]) * _POINTS_AN_INCH for side in ("lwidth", "lheight")]
        half = np.array(size) / 2
        inner = [_plate_box(other) for other in plates_of(plate)]
        boxes = np.concatenate([obstacles, *inner])
        boxes = boxes[_meets(boxes, _plate_box(plate)[0])]
        free = (at for at in _places(plate, half) if not _meets(boxes, [*at, *half + _GAP]).any())
        if (place := next(free, None)) is None:
            is_clear = False
        else:
            plate.graph_attr["lp"] = f"{place[0]:.2f},{place[1]:.2f}"
    return is_clear


def _places(plate: Any, half: np.ndarray) -> Iterator[tuple[float, float]]:
    """Along the bottom and the top, from the corners inwards."""
    left, bottom, right, top = _numbers(plate.graph_attr["bb"])
    first, last = left + _INSET + half[0], right - _INSET - half[0]
    for shift in np.arange(0, max(last - first, 0) / 2 + 1, _STEP):
        for y in (bottom + _GAP + half[1], top - _GAP - half[1]):
            yield from ((last - shift, y), (first + shift, y))


def _meets(boxes: np.ndarray, box: Any) -> np.ndarray:
    return np.asarray((abs(boxes[:, :2] - box[:2]) < boxes[:, 2:] + box[2:]).all(axis=1))


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(",")[:4], float)


def _plate_box(plate: Any) -> np.ndarray:
    low, high = _numbers(plate.graph_attr["bb"]).reshape(2, 2)
    return np.array([[*(high + low) / 2, *(high - low) / 2]])


def _shape_box(node: Any) -> np.ndarray:
    half = [float(node.attr[side]) * _POINTS_AN_INCH / 2 for side in ("width", "height")]
    return np.array([[*_numbers(node.attr["pos"]), *half]])


def _arrow_boxes(edge: Any) -> np.ndarray:
    """Its `pos` has the tip as `e,x,y`, and then the control points of cubic Bézier curves."""
    words = (edge.attr.get("pos") or "").replace(";", " ").split()
    controls = np.array([_numbers(word) for word in words if word[0] not in "es"]).reshape(-1, 2)
    points = [_numbers(word[2:]) for word in words if word[0] in "es"]
    for start in range(0, len(controls) - 3, 3):
        curve = controls[start : start + 4]
        t = np.linspace(0, 1, int(3 * abs(np.diff(curve, axis=0)).max() / _STEP) + 2)[:, None]
        points += list(
            np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ curve
        )
    boxes = [
        [*point, _STEP / 2, _STEP / 2] for point in points if edge.attr.get("style") != "invis"
    ]
    if label := edge.attr.get("label"):
        boxes.append([*_numbers(edge.attr["lp"]), 3 * len(label), 6])  # at 10 points
    return np.array(boxes).reshape(-1, 4)
