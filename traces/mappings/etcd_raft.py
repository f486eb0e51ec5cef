"""Reads the trace that etcd-io/raft logs when it is built with the tag `with_tla`."""

from collections.abc import Iterator

from etcd_raft_spec import EtcdRaft, Member

from checker import Line, LogEvent, LogMap
from checker.specs.consensus.raft import AppendEntries

TERM = {"current_term": "event.state.term"}
MOST = TERM | {"role": "event.role", "log": "event.log", "commit_index": "event.state.commit"}
ALL = MOST | {"vote": "event.state.vote", "voters": "event.conf.0"}
CHANGED = {"voters": "event.prop.cc.newconf"}


def message(line: Line) -> dict[str, object]:
    msg = line["event.msg"]
    index, term, commit, ok = msg["index"], msg["logTerm"], msg["commit"], not msg["reject"]
    request = {"prev_log_index": index, "prev_log_term": term, "entries": msg["entries"]}
    return {"term": msg["term"]} | {
        "MsgVote": {"type": "RequestVote", "last_log_index": index, "last_log_term": term},
        "MsgVoteResp": {"type": "RequestVoteReply", "vote_granted": ok},
        "MsgApp": {"type": "AppendEntries", "leader_commit": commit, **request},
        "MsgAppResp": {"type": "AppendEntriesReply", "success": ok, "match_index": index * ok},
        "MsgHeartbeat": {"type": "Heartbeat", "leader_commit": commit},
        "MsgHeartbeatResp": {"type": "HeartbeatReply"},
    }[msg["type"]]


def change(line: Line) -> list[object]:
    [only] = line["event.prop.cc.changes"]
    return [only["nid"], only["action"] == "AddNewServer"]


log = LogMap(
    EtcdRaft, settings={"founders": 5}, names="servers", node="event.nid", event="event.name",
    message=message, to="event.msg.to", sender="event.msg.from", fields=ALL,
    ordering="lines", is_complete=True, unlogged=[],
)  # fmt: skip
log.derive(Member, log=lambda x: len(x.log), vote=lambda x: x.voted_for or "0")
log.derive(Member, role=lambda x: f"State{x.state.name.title()}")
log.derive(AppendEntries, entries=lambda x: len(x.entries))

# A server logs these in the middle of a step, and the parts of its bootstrap as changes of members.
log.action(lambda x: x["event.state.term"] == 1 and not x["event.log"], "bootstrap", fields=TERM)
log.skip(lambda x: "event.prop" in x and x["event.state.term"] < 2 and "event.conf.0.4" not in x)
log.note("BecomeFollower", fields=TERM)
log.send("SendRequestVoteResponse", fields=MOST)

log.note(["InitState", "Ready"])
log.action("BecomeCandidate", "time_out")
log.action("BecomeLeader", "take_office")
log.action("Commit", "try_commit")
log.action("Replicate", "client_request", before=ALL)
log.action("ChangeConf", "propose_change", before=ALL, choices=change)
log.action("ApplyConfChange", "apply_change", before=ALL, fields=CHANGED)
log.receive("Receive*", before=ALL)
log.send(["SendRequestVoteRequest", "SendAppendEntriesResponse"])


@log.events("SendAppendEntriesRequest")
def request(line: Line) -> Iterator[LogEvent]:
    """The step that sends a request has no line of its own, but the request shows its choices."""
    msg, fields = line["event.msg"], {name: line[path] for name, path in ALL.items()}
    if msg["type"] == "MsgHeartbeat":
        yield {"event": "heartbeat", "choices": [msg["to"]]}
    else:
        yield {"event": "replicate", "choices": [msg["to"], msg["index"], msg["entries"]]}
    yield {"event": "send", "to": msg["to"], "message": message(line), "fields": fields}
