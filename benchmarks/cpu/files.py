"""What translators touch: reading their files, their placeholders, and the server."""

import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.request import Request, urlopen
from xml.sax.saxutils import escape

from harness import Bench, table
from overheads import write_copies
from training import PAIR, TRAIN
from workers.common import T5

import graftmt
from graftmt.corpus.sources import Corpus
from graftmt.decoding.placeholders import placeholders as placeholders_in

CLIENTS = 16
DEMO_SCRIPT = Path(__file__).parents[2] / "examples/demo_catalogs.py"


def reading(bench: Bench) -> None:
    """Reading and cleaning, as `inspect` and training do it."""

    def write_tmx(folder: Path) -> None:
        variant = '<tuv xml:lang="{}"><seg>{} {}</seg></tuv>'.format
        with (folder / "corpus.tmx").open("w", encoding="utf-8") as file:
            file.write('<tmx version="1.4"><header/><body>\n')
            pairs, copy = [tuple(map(escape, pair)) for pair in bench.pairs(PAIR, TRAIN)], 0
            while file.tell() < 300e6:
                copy += 1
                units = (variant("en-US", a, copy) + variant("de-DE", b, copy) for a, b in pairs)
                file.writelines(f"<tu>{unit}</tu>\n" for unit in units)
            file.write("</body></tmx>")

    def row(path: Path) -> str:
        found = bench.run("graftmt", "clean", data=f"{PAIR}={path}")
        size, rate = path.stat().st_size / 1e6, found["pairs"] / found["seconds"]
        cells = f"{size:.0f}", f"{found['pairs']:,}", f"{rate:,.0f}", f"{found['memory'] * 1e3:.0f}"
        return " | ".join([path.suffix[1:].upper(), *cells])

    tables = [bench.made(f"copies-{n}", partial(write_copies, bench, n)) for n in (1, 10)]
    paths = [*(each / "corpus.tsv" for each in tables), bench.made("tmx", write_tmx) / "corpus.tmx"]
    table("Format | MB | Pairs | Pairs/s | Peak MB", map(row, paths))


def placeholders(bench: Bench) -> None:
    """t5-small, which cannot spell a brace or a tag, on the demo's interface strings."""
    folder = bench.made("demo", lambda draft: bench.spawn([sys.executable, DEMO_SCRIPT, draft]))
    pairs = Corpus.parse(f"en:it={folder / 'italian.tsv'}").pairs()
    lines = list(dict.fromkeys(source for source, _ in pairs if placeholders_in(source)))
    found = [best[0] for best in graftmt.translate(T5, lines, "en:de")]
    wanted, given = (
        [Counter(placeholders_in(x)) for x in side] for side in (lines, (y.text for y in found))
    )
    once = sum(
        n
        for ours, theirs in zip(wanted, given, strict=True)
        for key, n in ours.items()
        if theirs[key] == n
    )
    row = (
        len(lines),
        sum(each.total() for each in wanted),
        once,
        sum(each.guessed for each in found),
    )
    table(
        "Strings | Placeholders | Back exactly once | Strings flagged", [" | ".join(map(str, row))]
    )


def serving(bench: Bench) -> None:
    """t5-small at beam 4. The clients share the server's cores."""
    lines = [source for source, _ in bench.pairs(PAIR, "captions/test", 640)]
    bulk = bench.run(
        "graftmt", "translate", model=T5, target="de", lines=lines, beam=4, singly=False
    )
    command = [sys.executable, "-m", "graftmt", "serve", T5, "--port=0"]

    def ask(strings: list[str]) -> list[str]:
        body = json.dumps({"q": strings, "source": "en", "target": "de"}).encode()
        with urlopen(
            Request(f"{url}/translate", body, {"Content-Type": "application/json"})
        ) as reply:
            return json.load(reply)["translatedText"]

    def row(size: int) -> str:
        began, requests = (
            time.perf_counter(),
            [lines[at : at + size] for at in range(0, len(lines), size)],
        )
        with ThreadPoolExecutor(CLIENTS) as clients:
            found = [text for reply in clients.map(ask, requests) for text in reply]
        seconds, same = (
            time.perf_counter() - began,
            sum(map(str.__eq__, found, bulk["translations"])),
        )
        rates = f"{len(lines) / seconds:.1f} | {len(lines) / bulk['seconds']:.1f}"
        return f"{size} | {rates} | {bulk['seconds'] / seconds:.0%} | {same} of {len(lines)}"

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            ask(lines[::40])
            table(
                "Strings a request | Served/s | Bulk/s | Share | Same as in bulk", map(row, (1, 20))
            )
        finally:
            server.terminate()
