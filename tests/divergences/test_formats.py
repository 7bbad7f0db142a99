import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy.readwrite import BIFReader

import divergences as dv
from benchmarks.common import REPOSITORY, repository_network
from divergences.formats import BUNDLED, bif
from verify import strategies, witnesses

HEAD = """network n { }
variable a { type discrete [ 2 ] { x, y }; }
variable b { type discrete [ 3 ] { <5, 5-12, 12+ }; }
probability ( a ) { table 0.25, 0.75; }
"""
ROWS = "probability ( b | a ) {\n (x) 0.1, 0.2, 0.7;\n (y) 0.3, 0.3, 0.4;\n}\n"


def assert_same(p, q):
    assert (p.states, p.parents) == (q.states, q.parents)
    np.testing.assert_array_equal(p.factors.values, q.factors.values)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_networks_are_the_published_ones(name):
    assert_same(dv.load(name), repository_network(name))


def test_pgmpy_reads_what_we_write(tmp_path):
    child = dv.load("child")
    dv.save(child, tmp_path / "child.bif")
    for cpd in BIFReader(str(tmp_path / "child.bif")).get_model().get_cpds():
        assert tuple(cpd.variables[1:]) == child.parents[cpd.variable]
        np.testing.assert_array_equal(np.moveaxis(cpd.values, 0, -1), child.tables[cpd.variable])


def test_every_repository_network_loads():
    sizes = [len(dv.load(path).variables) for path in REPOSITORY.glob("*.bif.gz")]
    assert (len(sizes), max(sizes)) == (24, 1041)


@pytest.mark.parametrize(
    "spelling",
    [
        "probability ( b | a ) { (y) 0.3, 0.3, 0.4; (x) 0.1, 0.2, 0.7; }",
        "probability ( b | a ) { table 0.1, 0.3, 0.2, 0.3, 0.7, 0.4; }",
        'probability ( "b" "a" ) { // rows\r\n default .3 .3 4e-1; /* ; } */ ("x") .1 .2 .7; }',
        'probability(b|a){ property note = "a; b"; (x)0.1,0.2,0.7;(y)0.3,0.3,0.4;};',
    ],
)
def test_dialects(spelling):
    assert_same(bif.parse(HEAD + spelling), bif.parse(HEAD + ROWS))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(y) 0.3, 0.3, 0.4;", "", r"line 5: the table of 'b' has no row for \(y\)"),
        ("(y)", "(z)", "line 7: 'a' has no state 'z'"),
        ("(y)", "(x)", "line 7: the row .x. of 'b' appears twice"),
        ("0.4;", "0.4, 0;", "line 7: expected 3 probabilities, but found 4"),
        ("0.4;", "abc;", "line 7: expected probabilities"),
        ("0.4;\n}", "0.4;", "the file ends"),
        ("0.7;", "0.4;", r"row \(a=x\) in the table of 'b' sums to 0.7"),
        ("| a", "| c", "line 5: no variable is declared as 'c'"),
        (" (x)", "property function max; (x)", "noisy-max"),
    ],
)
def test_malformed_files(tmp_path, old, new, cause):
    (tmp_path / "bad.bif").write_text(HEAD + ROWS.replace(old, new))
    with pytest.raises(dv.InputError, match=f"bad.bif: .*{cause}"):
        dv.load(tmp_path / "bad.bif")


def test_unreadable_files(tmp_path):
    (tmp_path / "cut.bif.gz").write_bytes(gzip.compress((HEAD + ROWS).encode())[:-20])
    for name in ("cut.bif.gz", "absent.bif", "unknown.xyz"):
        with pytest.raises(dv.InputError, match=name):
            dv.load(tmp_path / name)


def test_a_huge_declared_table_is_refused():
    names = [f"v{i}" for i in range(40)]
    text = "".join(f"variable {v} {{ type discrete [2] {{ 0, 1 }}; }}" for v in names)
    with pytest.raises(dv.TooLargeError, match="limit"):
        bif.parse(text + f"probability ({' '.join(names)}) {{ default 0.5 0.5; }}")


@given(
    strategies.bayes_net_pairs(),
    st.lists(st.text(' a"\\,;|(){}/*\né', max_size=4), min_size=5, max_size=5, unique=True),
)
def test_round_trip_with_awkward_names(pair, words):
    net = pair[0]
    name = dict(zip(net.variables, words, strict=False))
    awkward = dv.BayesNet(
        {name[v]: words[: len(states)] for v, states in net.states.items()},
        {name[v]: [name[u] for u in parents] for v, parents in net.parents.items()},
        {name[v]: table for v, table in net.tables.items()},
    )
    assert_same(bif.parse(bif.render(awkward)), awkward)


@given(st.integers(0, len(HEAD + ROWS)), st.integers(0, 6), st.text('a0-.,;|(){}"/* ', max_size=3))
def test_a_damaged_file_is_a_model_or_a_message(start, length, insert):
    text = HEAD + ROWS
    try:
        net = bif.parse(text[:start] + insert + text[start + length :])
    except dv.InputError:
        return
    assert net.marginal(net.variables).sum() == pytest.approx(1)


def test_a_field_is_saved_as_its_bayes_net(tmp_path):
    dv.save(witnesses.cycle(5), tmp_path / "cycle.bif.gz")
    assert dv.divergence(witnesses.cycle(5), dv.load(tmp_path / "cycle.bif.gz"), "tv") < 1e-14
