import pickle
from ast import literal_eval
from itertools import permutations

import pytest
from causallearn.graph.GraphNode import GraphNode

from causallearn_pnlflow import cafpono_order, read_knowledge
from causallearn_pnlflow.interop.constraints import read_constraints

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
        CLEAN.replace("größe", "gr*").replace("a c\n", "*a c*\n"),
        CLEAN.replace("1* a b", "1* a* *b"),
        CLEAN.replace(" ", " , ").replace("/knowledge", "/knowledge comma"),
        CLEAN.replace("requiredirect\na c", "requiredgroup\na\nc"),
        "forbiddengroup\nc größe\na b\na c\nb\nb\na\nc\ngröße\nrequiredirect\na c",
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
        ("requiredirect", "requiredgroup", "no line of effects"),
        ("requiredirect", "tierstructure", "line 10: the section tierstructure"),
        ("requiredirect", "tierstructure 1", "line 10: the section tierstructure"),
        ("/knowledge", "/knowledge pipe", "line 1: names can be separated by"),
        ("a b", "a, b", "line 3: .*/knowledge comma"),
        pytest.param(
            "a b", " ".join(map(str, range(10**5))), "over 10,000 names.{,250}$", id="huge"
        ),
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


@pytest.mark.parametrize(("mark", "within"), [("-", set()), ("*-", {"ab", "ba"})])
def test_a_dash_lets_a_tier_cause_only_the_next(read, mark, within):
    forbidden, _ = rules(read(f"addtemporal\n0{mark} a b\n1 c\n2 größe"))
    assert forbidden == {"ca", "cb", "ga", "gb", "gc", "ag", "bg"} | within


def test_wildcards_match_whole_names_and_order_a_search(read, chain):
    knowledge = read('forbiddirect\nx*1 "y*"')
    pairs = [("x.1", "y*"), ("x10", "y*"), ("x1", "y2")]
    assert [knowledge.is_forbidden(*map(GraphNode, pair)) for pair in pairs] == [True, False, False]
    tiers = read("addtemporal\n1 c*\n2 *a")
    order = cafpono_order(chain, background_knowledge=tiers, show_progress=False).order
    assert order.index("c") < order.index("a")
    with pytest.raises(ValueError, match="'a' is in both tiers"):
        cafpono_order(chain, background_knowledge=read("addtemporal\n1 a\n2 *"))


def test_dropped_columns_can_be_ignored_but_misspelt_ones_cannot(chain, tmp_path):
    (path := tmp_path / "k.txt").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(ValueError, match=r"ignore=\['größe'\]"):
        cafpono_order(chain, background_knowledge=read_knowledge(path))
    knowledge = read_knowledge(path, ignore=["größe"])
    assert (
        cafpono_order(chain, background_knowledge=knowledge, show_progress=False).order[-1] == "c"
    )
    with pytest.raises(ValueError, match="Is 'größe' meant to be 'Größe'"):
        cafpono_order(
            chain.rename(columns={"a": "Größe"}),
            background_knowledge=read_knowledge(path, ignore="a"),
        )


@pytest.mark.parametrize("ban", ["forbiddirect\na b", "forbiddirect\n* b", "addtemporal\n1* a b"])
def test_a_required_edge_overrides_a_ban(read, ban):
    knowledge = read(f"{ban}\nrequiredirect\na b")
    forbidden, required = rules(knowledge)
    masks = read_constraints(knowledge, ["a", "b"])
    assert required - forbidden == {"ab"}
    assert masks.required[0, 1] > masks.forbidden[0, 1]


@pytest.mark.parametrize("written", ["blood.pressure", "blood.p*"])
def test_a_dot_stands_for_a_space(read, written):
    knowledge = pickle.loads(pickle.dumps(read(f"addtemporal\n1 age\n2 {written}")))
    for name in ("blood pressure", "blood.pressure"):
        assert read_constraints(knowledge, [name, "age"]).forbidden.tolist() == [[0, 1], [0, 0]]
        assert knowledge.is_forbidden(GraphNode(name), GraphNode("age"))
    with pytest.raises(ValueError, match="could be"):
        read_constraints(read("forbiddirect\na.b.c d"), ["a b.c", "a.b c", "d"])


def test_the_suggested_names_to_ignore_are_enough(tmp_path):
    dropped = " ".join(f"v{k}" for k in range(40))
    (path := tmp_path / "k.txt").write_text(f"addtemporal\n1 a {dropped} lab*\n2 b {'w' * 200}")
    with pytest.raises(ValueError, match="unknown nodes") as error:
        read_constraints(read_knowledge(path, ignore="v0"), ["a", "b"])
    ignore = literal_eval(str(error.value).split("ignore=")[1].removesuffix(")."))
    assert read_constraints(read_knowledge(path, ignore=ignore), ["a", "b"]).forbidden[1, 0]
