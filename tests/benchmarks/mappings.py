"""verify through a mapping, beside verify on the same events in the trace format."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.contenders import clock
from tests.benchmarks.traces import write_logs

CHECKS = {
    "Clocks, FIFO, causal and total order, lock": [
        "--check=fifo",
        "--check=causal",
        "--check=total",
    ],
    "`--spec ricart-agrawala`": ["--spec=ricart-agrawala"],
}
RENAMING = 'log = LogMap(node="host", event="msg")\nlog.action(["ask", "release"])'
NESTING = """
log = LogMap(node="at.host", event="at.what", seq="at.seq", clock="vc", fields={"stamp": "stamp"})
log.send("Sent", id="pkt.id", to="pkt.dst", message="pkt.body")
log.receive("Got", id="pkt.id", sender="pkt.src", message=lambda line: line["pkt.body"])
for name in "ask", "enter", "exit", "release":
    log.action(f"Lock{name.title()}", name)
"""


def renamed(keys):
    return json.dumps({{"node": "host", "event": "msg"}.get(x, x): keys[x] for x in keys})


def nested(keys):
    name = {"send": "Sent", "receive": "Got"}.get(keys["event"], f"Lock{keys['event'].title()}")
    names = {"id": "id", "to": "dst", "from": "src", "message": "body"}
    packet = {own: keys[key] for key, own in names.items() if key in keys}
    line = {"at": {"host": keys["node"], "what": name, "seq": keys["seq"]}, "vc": keys["clock"]}
    line |= {"lamport": keys["lamport"], "pkt": packet, **keys.get("fields", {})}
    return f"{keys['time']} INFO {json.dumps(line)}"


SHAPES = {"renamed keys": (renamed, RENAMING), "nested, behind a prefix": (nested, NESTING)}


def rewrite(files, folder, shape, mapping):
    """Write the logs in another shape, and return the arguments that verify them."""
    (folder / "logs").mkdir(parents=True)
    for file in files:
        with open(file) as lines, open(folder / "logs" / file.name, "w") as output:
            events = (keys for keys in map(json.loads, lines) if "event" in keys)
            output.writelines(shape(keys) + "\n" for keys in events)
    (folder / "map.py").write_text(f"from checker import LogMap\n{mapping}\n")
    return [folder / "logs", "--map", folder / "map.py"]


def seconds(arguments):
    command = [sys.executable, "-m", "checker", "verify", *arguments, "--json"]
    return clock("verify", lambda shop: json.loads(shop.run(*command))["events"])[0]


def table(repeat, size=1_000_000):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = write_logs(Path(folder), size)
        inputs = [rewrite(files, Path(folder, name), *SHAPES[name]) for name in SHAPES]
        for name, flags in CHECKS.items():
            runs = [[seconds([*x, *flags]) for x in (files, *inputs)] for _ in range(repeat)]
            own, *others = map(statistics.median_low, zip(*runs, strict=True))
            rows.append([name, f"{own:.1f} s", *(f"{x:.1f} s, {x / own:.2f}" for x in others)])
    return ["Checks", "Trace format", *(f"Mapped: {name}" for name in SHAPES)], rows
