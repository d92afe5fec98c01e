import itertools
from pathlib import Path
from xml.etree import ElementTree

import pytest

import epimine
from epimine.episodes import event, parallel, serial
from epimine.episodes.diagram import diagram

IMAGES = Path(__file__).parents[2] / "docs" / "images"
PICTURED = {"serial": "A -> B -> C", "parallel": "{A, B, C}", "composite": "A -> {B, C, D} -> {E -> F, G -> H}"}


def boxes_of(svg):
    """Each box's left, top, right and bottom, by its text."""
    boxes = {}

    def visit(element, x, y):
        dx, dy = map(float, element.get("transform", "(0 0)").split("(")[1].rstrip(")").split())
        x, y, box = x + dx, y + dy, None
        for child in element:
            if child.get("class") == "box":
                box = (x, y, x + float(child.get("width")), y + float(child.get("height")))
            elif child.tag.endswith("}text"):
                boxes.setdefault(box, []).append(child.text)
            else:
                visit(child, x, y)

    visit(ElementTree.fromstring(svg), 0, 0)
    return {" ".join(lines): box for box, lines in boxes.items()}


@pytest.mark.parametrize(
    "text",
    [*PICTURED.values(), "A", "A & B -> C", "{A -> {B -> {C, D}, E}, F} -> G", "A -> {B, C, D, E, F, G, H, I} -> J"],
)
def test_serial_parts_run_left_to_right_and_no_boxes_overlap(text):
    episode = epimine.parse(text)
    svg = episode._repr_svg_()
    boxes, root = boxes_of(svg), ElementTree.fromstring(svg)
    assert sorted(boxes) == sorted(episode.types)
    for one, other in itertools.combinations(boxes.values(), 2):
        assert one[2] < other[0] or other[2] < one[0] or one[3] < other[1] or other[3] < one[1]
    assert all(box[2] < int(root.get("width")) and box[3] < int(root.get("height")) for box in boxes.values())

    def check(part):
        for before, after in itertools.pairwise(part.steps):
            assert max(boxes[name][2] for name in before.types) < min(boxes[name][0] for name in after.types)
        for inner in part.parts:
            check(inner)

    check(episode)


def test_parallel_parts_are_stacked():
    boxes = boxes_of(diagram(epimine.parse("{A -> B, C}")))
    assert boxes["A"][3] < boxes["C"][1]


def test_names_stay_text():
    names = ["<b>&amp;</b>", '"quoted"', "温度過高", "bell\x07", "\uffff"]
    boxes = boxes_of(diagram(serial(map(event, names))))
    assert list(boxes) == ["<b>&amp;</b>", '"quoted"', "温度過高", "bell\\u0007", "\ufffd"]


def test_a_long_name_is_cut_and_kept_as_a_tooltip():
    name = "x" * 300
    root = ElementTree.fromstring(diagram(parallel([event(name), event("y")])))
    assert int(root.get("width")) < 300
    assert root.find(".//{*}title").text == name


@pytest.mark.parametrize("name", PICTURED)
def test_the_pictures_in_the_docs_are_current(name):
    assert (IMAGES / f"{name}.svg").read_text() == diagram(epimine.parse(PICTURED[name])) + "\n"
