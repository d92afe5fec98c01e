"""`causes` on logs whose links are known, and on the logs and topologies that users really have."""

import io
import json
from datetime import timedelta
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from simulated_causes import CHAIN, FORK, WEEK, Link, cascading, f1_of
from simulated_logs import simulated

import epimine
from epimine.causality import discovery
from epimine.cli.app import run

SMALL = {"types": 5, "groups": 6, "roots": 1500}


def read(table, **options):
    return epimine.read(table, time="time", event="type", by="group", **options)


def links_of(table):
    return set(table.select("cause", "effect").rows())


@pytest.fixture(scope="module")
def chain():
    return cascading(0, CHAIN, **SMALL)


@pytest.mark.parametrize("spread", [0.6, 0.05])
@pytest.mark.parametrize("shape", [CHAIN, FORK], ids=["chain", "fork"])
def test_chains_and_forks_give_their_direct_links_only(shape, spread):
    truth = cascading(1, [link._replace(spread=spread) for link in shape], types=5, roots=5000, crossing=0)
    found = epimine.causes(read(truth.table), window=1024)
    assert links_of(found) == truth.links
    assert found.columns == ["cause", "effect", "gain", "share", "delay"]
    assert found["gain"].is_sorted(descending=True)
    assert sorted(found["delay"]) == pytest.approx(sorted(link.delay for link in shape), rel=0.1, abs=1)


def test_a_tie_between_a_chain_and_a_fork_goes_to_the_chain():
    times = np.arange(200)[:, None] * 3000 + [0, 5, 12, 22]
    found = epimine.causes(epimine.read({"time": times.ravel(), "event": list("DACB") * 200}), window=1024)
    assert links_of(found) == {("D", "A"), ("A", "C"), ("C", "B")}


def test_share_and_across_are_the_true_parts():
    truth = cascading(2, [Link(0, 1, 0.5, 30)], types=2, roots=7000)
    (link,) = epimine.causes(read(truth.table), window=1024, topology=truth.topology).iter_rows(named=True)
    assert link["share"] == pytest.approx(0.75, abs=0.03)  # of 6,000 causes half fire, beside 1,000 roots
    assert link["across"] == pytest.approx(0.25, abs=0.03)


def test_a_random_graph_is_recovered_alike_on_any_number_of_threads():
    truth = cascading(3, roots=3000)
    one, two = (epimine.causes(read(truth.table), window=1024, topology=truth.topology, threads=n) for n in (1, 2))
    assert one.equals(two)
    assert f1_of(links_of(one), truth.links) >= 0.95


def test_independent_bursts_with_a_daily_rhythm_give_hardly_a_link():
    assert sum(epimine.causes(read(simulated(seed, events=10_000)), window=1024).height for seed in range(4)) <= 4


def test_times_on_whole_minutes_make_no_links_by_sharing_a_tick():
    truth = cascading(0, [Link(0, 1, 0.8, 180)], types=8, groups=2, roots=10_000, crossing=0)
    is_odd = pl.int_range(pl.len()) % 100 == 0
    table = truth.table.with_columns(pl.when(is_odd).then("time").otherwise(pl.col("time") // 60 * 60))
    found = epimine.causes(read(table), window=1024)
    assert (links_of(found), found["delay"].to_list()) == (truth.links, [180])


def test_a_link_within_one_tick_is_found():
    truth = cascading(0, [Link(0, 1, 0.5, 1e-6)], types=2, roots=1000, crossing=0)
    for window in (1, 1024):
        found = epimine.causes(read(truth.table), window=window)
        assert (links_of(found), found["delay"].to_list()) == (truth.links, [0])


@pytest.mark.parametrize("change", ["nanoseconds", "stray time", "repeated rows", "shuffled"])
def test_the_links_do_not_depend_on_how_the_log_was_kept(chain, change):
    table, options, window = chain.table, {}, 1024
    if change == "nanoseconds":
        table, window = (
            table.with_columns(pl.col("time") * 10**9 + np.random.default_rng(0).integers(10**9, size=len(table))),
            1024 * 10**9,
        )
    elif change == "stray time":
        table = pl.concat([table, table[:1].with_columns(time=pl.lit(-(2**62), pl.Int64))])
    elif change == "repeated rows":
        table, options = pl.concat([table] * 5), {"ties": "row-order"}
    else:
        table = table.sample(fraction=1, shuffle=True, seed=0)
    found = epimine.causes(read(table, **options), window=window, topology=chain.topology)
    assert links_of(found) == chain.links


@pytest.mark.parametrize("types", ["", "A", "AB", "AAAAAB", "ABCDEFG"])
def test_too_few_events_give_an_empty_answer_and_the_reason(types, caplog):
    log = epimine.read(pl.DataFrame({"time": range(len(types)), "event": list(types)}, {"time": int, "event": str}))
    assert epimine.causes(log, window=5).columns == ["cause", "effect", "gain", "share", "delay"]
    assert "too few events" in caplog.text
    assert epimine.cascades(log, window=5)["events"].sum() == epimine.cascade_members(log, window=5).height == len(log)


@pytest.mark.parametrize("window", [1, 3, 10**15])
def test_a_log_without_links_says_so(window, caplog):
    assert epimine.causes(
        epimine.read({"time": [5] * 6, "event": [*"ABABAB"], "g": [*"xxyyzz"]}, by="g"), window=window
    ).is_empty()
    assert "No type follows another" in caplog.text


def test_too_many_types_are_refused_with_the_mend():
    types = np.arange(3 * discovery.MOST_TYPES + 3) // 3
    with pytest.raises(epimine.EpimineError, match=r"2,001 types.*templates"):
        epimine.causes(epimine.read({"time": np.arange(len(types)), "event": types}), window=5)


def topology_of(chain, source):
    return epimine.learn_causes(read(chain.table[:50]), window=9, topology=source).topology.rows()


@pytest.mark.parametrize(
    "content",
    [
        b"a,b\n0,1\n1,2\n",
        b"0,1\n1,2\n",
        b"0,1\r\n2,1",
        b"\xef\xbb\xbfdevice;device;km\n1;0;2,5\n 1 ;2;7\n",
        b"from\tto\n0\t1\n\n1\t0\n1\t2\n2\t2\n3\t\n",
        b"# made on Monday\nsource,target\n0,1\n1,2\n",
        b"0 1\n1   2\n",
        b",a,b\n0,0,1\n1,1,2\n",
        b'"0", "1"\n"1", "2"\n',
        b'{"a": 0, "b": 1}\n{"a": 1, "b": 2}\n',
    ],
)
def test_a_topology_is_read_as_it_was_saved(chain, content, tmp_path):
    (tmp_path / "links.txt").write_bytes(content)
    assert topology_of(chain, tmp_path / "links.txt") == [("0", "1"), ("1", "2")]


def test_a_topology_may_be_any_table(chain, tmp_path):
    table = pl.DataFrame({"a": [0.0, 2.0, None], "b": [1, 1, 3]})
    table.write_parquet(tmp_path / "links.parquet")
    table.write_excel(tmp_path / "links.xlsx")
    table.write_excel(tmp_path / "links without a header.xlsx", include_header=False)
    for source in (table, table.to_pandas(), table.to_dict(as_series=False), [(0, 1), (2, 1)], *tmp_path.iterdir()):
        assert topology_of(chain, source) == [("0", "1"), ("1", "2")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no links"),
        ("a,b\n", "has no links"),
        ("a,b\nx,y\n", "No link of the topology joins two groups of the log"),
        ("a,b\n0,1\n1,moon\n", "1 group that the log lacks: 'moon'. That leaves 1 of its 2 links"),
        ("a,b\n0,1\n1,0\n0,1\n", "Merged 2 repeated links"),
        ("a,b\n0,1\n1,1\n", "Left out 1 row"),
    ],
)
def test_what_a_topology_cannot_give_is_said(chain, text, said, tmp_path, caplog):
    (tmp_path / "links.csv").write_text(text)
    with caplog.at_level("INFO", "epimine"):
        found = epimine.causes(read(chain.table), window=1024, topology=tmp_path / "links.csv")
    assert said in caplog.text
    assert chain.links <= links_of(found)
    assert found.columns[-1] == "across"


def test_a_topology_needs_groups_and_two_columns(chain):
    with pytest.raises(epimine.EpimineError, match="the log has none"):
        epimine.causes(epimine.read(chain.table, time="time", event="type"), window=9, topology=chain.topology)
    with pytest.raises(epimine.EpimineError, match="two columns"):
        epimine.causes(read(chain.table), window=9, topology={"a": [1]})


def test_names_stay_text_in_graph_files():
    names = ['a "b" \\N &amp; <c>', "x\x1b\ny\uffff"]
    links = pl.DataFrame(
        {"cause": names[:1], "effect": names[1:], "gain": 9.5, "share": 0.5, "delay": timedelta(0, 90)}
    )
    epimine.write(links, dot := io.BytesIO(), format="dot")
    assert r'n0 [label="a \"b\" \\N &amp;amp; <c>"];' in dot.getvalue().decode()
    assert 'n0 -> n1 [label="50%, 90s"' in dot.getvalue().decode()
    epimine.write(links, xml := io.BytesIO(), format="graphml")
    graph = ElementTree.fromstring(xml.getvalue()).find("{*}graph")
    assert [node[0].text for node in graph.findall("{*}node")] == [names[0], "x\\u001b\\u000ay\ufffd"]
    (edge,) = graph.findall("{*}edge")
    assert edge.attrib == {"source": "n0", "target": "n1"}
    assert {data.get("key"): float(data.text) for data in edge} == {"gain": 9.5, "share": 0.5, "delay": 90}


def test_the_command_writes_the_table_the_graphs_and_the_model(chain, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    chain.table.with_columns(pl.col("time") + 2900 * WEEK).write_csv("log.csv")
    chain.topology.write_csv("links.csv")
    command = ["causes", "log.csv", "--event", "type", "--by", "group", "--time-unit", "s", "--window", "15m"]
    command += ["--topology", "links.csv"]
    assert run([*command, "--format", "json", "--save", "model.json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert {(row["cause"], row["effect"]) for row in rows} == chain.links
    assert epimine.CauseModel.load("model.json").to_frame()["gain"].to_list() == [row["gain"] for row in rows]
    assert run([*command, "-o", "graph.dot"]) == run([*command, "-o", "graph.graphml"]) == 0
    assert (tmp_path / "graph.dot").read_text().count("->") == 4
    assert len(ElementTree.parse("graph.graphml").findall(".//{*}edge")) == 4
    assert run([*command, "--save", "links.csv"]) == run([*command, "-o", "links.csv"]) == 2
    assert pl.read_csv("links.csv").equals(chain.topology)
