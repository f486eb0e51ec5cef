"""Reads the log of the Java implementation of EWD998 in tlaplus/Examples."""

from collections.abc import Iterator

from checker import Line, LogEvent, LogMap

log = LogMap(
    "ewd998_spec.py",
    to="pkt.rcv",
    sender="pkt.snd",
    clock="pkt.vc",
    ordering="clocks",  # The lines are shuffled.
    is_complete=True,
    unlogged=["send_work", "pass_token", "announce"],  # Each shows only by its send.
)
log.skip(lambda line: "N" in line)  # the header
log.action("d", "deactivate")
for kind, name in ("pl", "Work"), ("trm", "Terminated"):
    log.send({"event": ">", "pkt.msg.type": kind}, name)
    log.receive({"event": "<", "pkt.msg.type": kind}, name)


@log.events({"pkt.msg.type": "tok"})
def token(line: Line) -> Iterator[LogEvent]:
    """A node that keeps the token puts it back in its own inbox, and so logs it again and again."""
    node, message = line["node"], {**line["pkt.msg"], "type": "Token"}
    held = line.memory.setdefault(node, {**message} if node == 0 else None)
    line.memory[node] = message if line["event"] == "<" else None
    if line["event"] == ">":
        yield {"event": "send", "to": line["pkt.rcv"], "message": message}
    elif held != message:
        yield {"event": "receive", "sender": line["pkt.snd"], "message": message}
