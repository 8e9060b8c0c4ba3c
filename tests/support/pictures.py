"""Reading a drawn graph back from its SVG."""

from xml.etree import ElementTree

import numpy as np

import foppl
from foppl.compiler.drawing import render

SVG = "{http://www.w3.org/2000/svg}"


class Picture:
    """What a reader sees in the SVG."""

    def __init__(self, source, data=None, **options):
        self.graph = foppl.compile(source, data=data or {}) if isinstance(source, str) else source
        self.root = ElementTree.fromstring(render(self.graph, "svg", **options))
        self.shapes, self.arrows = self._groups("node"), self._groups("edge")
        self.plates = {self._lines(g)[0]: g for g in self._groups("cluster").values()}

    def _groups(self, kind):
        groups = self.root.iterfind(f".//{SVG}g[@class='{kind}']")
        titled = ((group.findtext(f"{SVG}title"), group) for group in groups)
        return {title.replace(":e->", "->").removesuffix(":w"): group for title, group in titled}

    def _lines(self, group):
        return [text.text for text in group.iter(f"{SVG}text")]

    def text(self, name):
        return " ".join(self._lines((self.shapes | self.arrows)[name]))

    def outline(self, name):
        return (self.shapes | self.arrows)[name].find(f"{SVG}*[@stroke]")

    def is_dashed(self, name):
        return "stroke-dasharray" in self.outline(name).attrib

    def centre(self, name):
        return tuple(float(self.outline(name).get(key)) for key in ("cx", "cy"))

    def plates_around(self, name):
        x, y = self.centre(name)
        around = set()
        for label, group in self.plates.items():
            path = group.find(f"{SVG}path").get("d").replace("C", " ").lstrip("M")
            xs, ys = zip(*(map(float, point.split(",")) for point in path.split()), strict=True)
            if min(xs) < x < max(xs) and min(ys) < y < max(ys):
                around.add(label)
        return around

    def label_boxes(self):
        """The corners of each plate's label, at about the width of its font."""
        boxes = []
        for group in self._groups("cluster").values():
            text = group.find(f"{SVG}text")
            x, y, width = float(text.get("x")), float(text.get("y")), 6.5 * len(text.text)
            left = x - {"start": 0, "middle": width / 2, "end": width}[text.get("text-anchor")]
            boxes.append(((left, y - 10), (left + width, y + 2)))
        return boxes

    def points_along(self, arrow):
        path = self.arrows[arrow].find(f"{SVG}path").get("d").replace("C", " ").lstrip("M")
        controls = np.array([point.split(",") for point in path.split()], float)
        t = np.linspace(0, 1, 200)[:, None]
        basis = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
        return np.concatenate([basis @ controls[i : i + 4] for i in range(0, len(controls) - 1, 3)])
