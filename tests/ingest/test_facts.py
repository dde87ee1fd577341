import gzip
import json

import pytest
from samples import load, summary

from kgvqa.errors import InputError
from kgvqa.ingest.facts import read_facts


def read(tmp_path, content):
    (path := tmp_path / "shop.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [tuple(row.values()) for row in read_facts(path)["shop"].to_pylist()]


@pytest.mark.parametrize(
    "content",
    [
        "head,relation,tail,weight\nespresso cup,MadeBy,acme,2.5\nnull,IsA,nan,\n",
        "head\trelation\ttail\tweight\r\nEspresso_Cup\tMadeBy\tAcme\t2.5\r\nNULL\tIsA\tNaN\r\n",
        '\ufeffOur "facts;;;\n\n Head ;RELATION;Tail;Weight;\nespresso  cup;MadeBy;acme;2,5;\n;;;;\nnull;IsA;nan;1;\n',
        'id,"object",subject,predicate,score\n1, "acme",espresso cup,MadeBy,25e-1\n# note\n2,nan,null,IsA,1\n',
        "```csv\nhead,relation,tail,weight\nespresso cup,MadeBy,acme,2.5\nnull,IsA,nan,\n```\n",
        "head|relation|tail|weight\respresso cup|MadeBy|acme|2.5\rhead|relation|tail|weight\rnull|IsA|nan|1",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [
        ("espresso cup", "MadeBy", "acme", 2.5, None),
        ("null", "IsA", "nan", 1.0, None),
    ]


def test_a_stray_quote_in_a_tab_separated_file_swallows_no_rows(tmp_path):
    content = 'head\trelation\ttail\n"big\tIsA\tword\n12"\tIsA\t"a ""long"" size"\n'
    assert [row[:3] for row in read(tmp_path, content)] == [
        ('"big', "IsA", "word"),
        ('12"', "IsA", 'a "long" size'),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cat,IsA,pet\n", "no header that names the columns head, relation, tail"),
        ("head,relation,tail\n", "no facts"),
        pytest.param(
            "head,relation,tail,source\n" + "".join(f"a,IsA,b,{n}\n" for n in range(1001)), "--source", id="urls"
        ),
        ("head,relation,tail,tail\na,IsA,b,c\n", "two columns are called 'tail'"),
        ("head,relation,tail\n\ncat,IsA\n", "line 3: no tail"),
        ("head,relation,tail\ncat,IsA,pet, mostly\n", "line 2: more cells"),
        ('head,relation,tail\n"cat,IsA,pet\ndog,IsA,pet\n', "line 2: .* quotes"),
        ("head,relation,tail\ncat,->,pet\n", "line 2: '->' cannot name a relation"),
        ("head,relation,tail,weight\ncat,IsA,pet,nan\n", "line 2: the weight 'nan'"),
        ("head;relation;tail;weight\ncat;IsA;pet;1,500\n", "line 2: .* two ways"),
        ("head,relation,tail\ncafé,IsA,place\n".encode("cp1252"), "not UTF-8"),
        pytest.param(
            gzip.compress(b"head,relation,tail\n" + b"cat,IsA,pet\n" * 9)[:-8], "cut off .* line 11", id="cut off"
        ),
    ],
)
def test_a_bad_table_is_named_by_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["facts.csv", "facts.tsv.gz"])
def test_an_export_reads_back_whole(address, kgvqa, tmp_path, name):
    load(address, [("=1+1", "image", "'=2", -0.125, 'A "text", with; marks'), ('"quoted"', "IsA", "#1")], "one")
    load(address, [("=1+1", "image", "'=2", 7.0)], "two")
    with address.open() as graph:
        before = list(graph.assertions())
    kgvqa("export", "facts", file := tmp_path / name, on=address)
    assert "--overwrite" in kgvqa("export", "facts", file, on=address, fails=True)
    assert name.endswith(".gz") or "\n'=1+1,Image,''=2,-0.125," in file.read_text()
    for source in ("one", "two"):
        kgvqa("forget", "source", source, on=address)
    assert summary(address).concepts == 0
    kgvqa("ingest", "facts", file, on=address)
    with address.open() as graph:
        assert list(graph.assertions()) == before


@pytest.mark.real_data
def test_the_fvqa_table_loads_whole(kgvqa, data):
    kgvqa("ingest", "facts", data / "fvqa" / "knowledge.tsv.gz")
    info = json.loads(kgvqa("info", "--json"))
    assert (info["sources"], len(info["relations"])) == ({"knowledge": 698_395}, 143)
