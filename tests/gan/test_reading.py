import pandas as pd
import pytest

import divergences as dv
import gan

CLEAN = """code,size,count,day,town
00501,1.5,3,2024-01-31,Zürich
07030,NA,,2024-02-01,None
NA,20.25,5,,
"""


def written(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_labels_stay_as_typed(tmp_path):
    table = gan.read_table(written(tmp_path, CLEAN))
    assert table.code.tolist() == ["00501", "07030", "NA"]
    assert table.town.dropna().tolist() == ["Zürich", "None"]
    assert table["size"].dropna().tolist() == [1.5, 20.25]
    assert (str(table["count"].dtype), table.day.dtype.kind) == ("Int64", "M")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "Survey\n\n" + CLEAN,
        "Survey, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Survey,,,,\n,,,,\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
        CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    ],
)
def test_other_spellings_give_the_clean_table(tmp_path, text):
    expected = gan.read_table(written(tmp_path, CLEAN, "clean.csv"))
    pd.testing.assert_frame_equal(gan.read_table(written(tmp_path, text, "other[1].csv")), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,01/02/2024\n2,03/04/2024\n", "day or the month"),
        ("a;b\n1;1,234\n2;5,678\n", "decimals or thousands"),
        ("a,a\n1,2\n", "column 2 needs a name"),
        ("a,b\n", "header and at least one row"),
        (
            "a,b\n" + "".join(f"x,{i}\n" for i in range(30)) + "x,?\n",
            r"holds numbers, but also '\?'",
        ),
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n1,2,3\n", "table.csv"),
        ("a,b\n1,2\n4,5\n7,8,9\n1,2\n", "table.csv"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(dv.InputError, match=cause):
        gan.read_table(written(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "from,to\na,b c\nb c,d\ne,\n",
        "a;b c\r\nb c;d\r\ne;\r\n",
        "# a chain\na -> b c->d\n\ne\n",
        "Note,To,From\nx,b c,a\n,d,b c\n,,e\n",
    ],
)
def test_edge_lists(tmp_path, text):
    graph = gan.read_graph(written(tmp_path, text))
    assert (set(graph.edges), len(graph), graph.is_directed()) == (
        {("a", "b c"), ("b c", "d")},
        4,
        True,
    )


def test_grouped_numbers(tmp_path):
    for text in ("a;b\n1.234;−0,5\n56;1 000,25\n", 'a,b\n"1,234.0",-0.5\n56,"1,000.25"\n'):
        assert gan.read_table(written(tmp_path, text)).to_numpy().tolist() == [
            [1234, -0.5],
            [56, 1000.25],
        ]


def test_undirected_and_mixed_edges(tmp_path):
    assert not gan.read_graph(written(tmp_path, "a -- b\n")).is_directed()
    with pytest.raises(dv.InputError, match="all directed"):
        gan.read_graph(written(tmp_path, "a -- b\nb -> c\n"))
