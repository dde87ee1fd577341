import json
import shutil

from kgvqa.demo import shipped_photo


def test_photos_are_described_into_the_graph_once(kgvqa, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(shipped_photo("chelsea.png"), tmp_path / "photos")
    (tmp_path / "names.txt").write_text("eye\n")
    line = ["ingest", "images", "pets", tmp_path / "photos", "--vocabulary", tmp_path / "names.txt", "--regions", 2]
    assert [json.loads(kgvqa(*line, "--captions", "--json"))["described"] for _ in range(2)] == [1, 0]
    cypher = "MATCH (:Image)-[:HAS_CAPTION]->(c) RETURN c.text AS text, c.box AS box, c.score AS score ORDER BY c.rank"
    whole, *regions = json.loads(kgvqa("query", cypher, "--json"))
    assert ("cat" in whole["text"], whole["box"], 0 < whole["score"] <= 1) == (True, [0, 0, 451, 300], True)
    assert regions
    assert all(region["text"] and region["box"] != whole["box"] for region in regions)
