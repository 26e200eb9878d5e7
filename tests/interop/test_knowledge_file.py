from itertools import permutations

import pytest
from causallearn.graph.GraphNode import GraphNode

from causallearn_pnlflow import read_knowledge

CLEAN = (
    "/knowledge\naddtemporal\n1* a b\n2\n3 c größe\n\nforbiddirect\nc größe\n\nrequiredirect\na c\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "k.txt").write_bytes(text.encode(encoding))
        return read_knowledge(tmp_path / "k.txt")

    return read


def rules(knowledge):
    pairs = list(permutations(["a", "b", "c", "größe"], 2))
    return [
        {a[0] + b[0] for a, b in pairs if query(GraphNode(a), GraphNode(b))}
        for query in (knowledge.is_forbidden, knowledge.is_required)
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.strip(),
        CLEAN.replace(" ", "\t \u00a0").replace("\n", " \n\n  "),
        CLEAN.replace("addtemporal", "AddTemporal\n// a remark").replace(
            "/knowledge", "/KNOWLEDGE"
        ),
        CLEAN.replace("größe", '"größe"'),
    ],
)
def test_files_as_people_save_them_mean_the_same(read, text):
    assert rules(read(text)) == [{"ab", "ba", "ca", "cb", "ga", "gb", "cg"}, {"ac"}]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("addtemporal", "adtemporal", "line 2: expected one of the sections"),
        ("3 c", "three c", "line 5: expected a tier's number"),
        ("3 c", "3 a c", "line 5: 'a' is already in tier 1"),
        ("a c\n", "a blood pressure\n", "line 11: expected two names"),
        ("requiredirect", "requiredgroup", "line 10"),
        (CLEAN, "", "none of the sections"),
    ],
)
def test_an_error_gives_the_line(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 5), ("utf-16", 1)])
def test_another_encoding_is_named(read, encoding, line):
    with pytest.raises(ValueError, match=f"line {line}: not UTF-8"):
        read(CLEAN, encoding)
