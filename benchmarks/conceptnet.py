"""Time and peak memory of `kgvqa ingest conceptnet`, on a generated dump of the official one's size.

python benchmarks/conceptnet.py FOLDER    (it needs 2 GB there; KGVQA_GRAPH chooses the engine)
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from isal import igzip

ROWS, ENGLISH_EVERY, CONCEPTS = 34_074_917, 10, 1_500_000
# Half of the English edges are under one relation, as in the official dump.
RELATIONS = ["RelatedTo"] * 10 + ["FormOf", "FormOf", "DerivedFrom", "DerivedFrom", "HasContext", "IsA", "Synonym"]
RELATIONS += ["UsedFor", "AtLocation", "dbpedia/genre"]
DETAILS = (
    '{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": [{"contributor": '
    '"/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}], '
)


def generate(path: Path) -> None:
    draw = random.Random(0).random
    with igzip.open(path, "wt", compresslevel=1) as dump:
        for row in range(ROWS):
            relation = "/r/" + RELATIONS[row * len(RELATIONS) // ROWS]
            head, tail = int(CONCEPTS * draw()), int(CONCEPTS * draw() ** 4)  # The power makes hubs.
            start, end = f"/c/{'fr' if row % ENGLISH_EVERY else 'en'}/term_{head}/n", f"/c/en/term_{tail}"
            text = f'"surfaceText": "[[term {head}]] goes with [[term {tail}]]", ' if head % 6 == 0 else ""
            details = f'{DETAILS}{text}"weight": {1 + head % 4 / 2}}}'
            dump.write(f"/a/[{relation}/,{start}/,{end}/]\t{relation}\t{start}\t{end}\t{details}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    dump, workspace = folder / "generated-dump.csv.gz", folder / "generated-workspace"
    folder.mkdir(parents=True, exist_ok=True)
    if not dump.exists():
        generate(partial := dump.with_suffix(".part"))
        partial.rename(dump)
    shutil.rmtree(workspace, ignore_errors=True)
    for attempt in ("first load", "second load"):
        started = time.perf_counter()
        command = subprocess.Popen(
            [sys.executable, "-m", "kgvqa", "--workspace", workspace, "ingest", "conceptnet", dump]
        )
        _, status, usage = os.wait4(command.pid, 0)
        if status:
            sys.exit(f"The {attempt} failed.")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"{attempt}: {time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB at most", flush=True)


if __name__ == "__main__":
    main()
