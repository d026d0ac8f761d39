import pytest

from waypost_bloom_classifier.items import items_of
from waypost_bloom_classifier.levels import read_levels
from waypost_bloom_classifier.sheets import Sheet
from waypost_tables.options import TableError


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("By the end of this course you will be able to define a set.", ["define a set."]),
        (
            "Upon completion, students should be able to:\ndefine sets\nprove theorems",
            ["define sets", "prove theorems"],
        ),
        ("Learning outcomes:\n1. Define\n   a set\n2) Prove it", ["Define a set", "Prove it"]),
        ("• Define sets • Prove theorems", ["Define sets", "Prove theorems"]),
        ("3.5 is what share of 7?", ["3.5 is what share of 7?"]),
        ("Explain why birds are able to fly.", ["Explain why birds are able to fly."]),
        ("学完本课程后，学生能够：\n1、解释递归\n2、设计算法", ["解释递归", "设计算法"]),
        (" - \n12", []),
    ],
)
def test_lists_bullets_and_stems(text, items):
    assert items_of(text) == items


@pytest.mark.parametrize(
    ("label", "levels"),
    [
        ("ANALYSE", [3]),
        ("Synthesis; knowledge", [0, 5]),
        ("2, 3", [1, 2]),
        ("L5", [4]),
        ("5 - Synthesis", [5]),
        ("4.0", [3]),
        ("", []),
    ],
)
def test_labels_in_both_taxonomies(label, levels):
    assert read_levels(label) == levels


def test_a_column_for_each_level_and_a_label_that_is_none(tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("Learning Objective;Knowledge;Apply;Synthesis\nDefine it;x;;\nMake it;0;TRUE;1\n")
    assert Sheet.read(file).labels() == [[0], [2, 5]]
    file.write_text("text,level\nDefine it,remember\nMake it,7\n")
    with pytest.raises(TableError, match="line 3: '7' is not one of"):
        Sheet.read(file).labels()
