"""Sequential objects by plain rules, random histories of them, and a brute-force check.

Each object is a model in the user's form that returns a list of outcomes.
"""

import itertools
import random


def grow_only_set(state, f, value, process):
    return [(state | {value}, value)] if f == "add" else [(state, sorted(state))]


def counter(state, f, value, process):
    return [(state + value, value)] if f == "add" else [(state, state)]


def queue(state, f, value, process):
    if f == "enqueue":
        return [((*state, value), value)]
    return [((), list(state))] if f == "drain" else [(state[1:], state[0] if state else None)]


def unordered_queue(state, f, value, process):
    if f != "dequeue" or not state:
        return [(tuple(sorted(after)), result) for after, result in queue(state, f, value, process)]
    return [(state[:at] + state[at + 1 :], each) for at, each in enumerate(state)]


def bag(state, f, value, process):
    if f == "put":
        return [(state | {value}, value)]
    return [(state - {each}, each) for each in sorted(state)]


def lossy_register(state, f, value, process):
    """A write may be lost, and its result does not show which happened."""
    return [(value, value), (state, value)] if f == "write" else [(state, state)]


def owned_lock(state, f, value, process):
    if f == "owner":
        return [(state, state)]
    if f == "acquire":
        return [(process, None)] if state is None else []
    return [(None, None)] if state == process else []


def election(state, f, value, process):
    """A process that stands may or may not become the leader."""
    return [(state, None), (process, None)] if f == "stand" else [(state, state)]


def workload(*calls):
    """Return a maker of operations, in which the value `...` is a new number each time."""

    def make(chance, number):
        f, value = chance.choice(calls)
        return f, number if value is ... else value

    return make


def simulate(step, state, make, seed, operations, clients=4, unknown=0.2, stale=0.0, last=None):
    """Return the entries of a history, in which each operation takes effect while it is open.

    With the chance `stale`, an operation acts on an earlier state, which may spoil the history.
    """
    chance, entries, states, open_ = random.Random(seed), [], [state], {}
    processes, numbers, fresh = list(range(clients)), itertools.count(1), itertools.count(clients)
    while operations or open_:
        process = processes[client := chance.randrange(clients)]
        if process not in open_:
            if operations:
                operations -= 1
                open_[process] = make(chance, next(numbers))
                entries.append((process, "invoke", *open_[process]))
        elif len(open_[process]) == 2:
            f, value = open_[process]
            before = chance.choice(states) if chance.random() < stale else states[-1]
            outcomes = step(before, f, value, process)
            kind = "info" if chance.random() < unknown else "ok" if outcomes else "fail"
            if outcomes and (kind == "ok" or chance.random() < 0.5):
                after, result = chance.choice(outcomes)
                states, value = [*states[-2:], after], result if kind == "ok" else value
            open_[process] = kind, f, value
        else:
            entries.append((process, *open_.pop(process)))
            if entries[-1][1] == "info":  # Jepsen gives the client a new process.
                processes[client] = next(fresh)
    if last:
        [(_, result)] = step(states[-1], last, None, processes[0])
        entries += [(processes[0], "invoke", last, None), (processes[0], "ok", last, result)]
    return entries


def first_impossible(step, state, entries):
    """Return the first completion up to which no order of any of the operations will do."""
    ends, open_ = {}, {}
    for at, (process, kind, f, value) in enumerate(entries):
        if kind == "invoke":
            open_[process] = at
        elif kind != "info":
            ends[open_.pop(process)] = at, kind, [*value, None] if f == "drain" else [value]
    begun = [at for at, entry in enumerate(entries) if entry[1] == "invoke"]
    live = [at for at in begun if at not in ends or ends[at][1] == "ok"]

    def successors(state, left, at):
        """`left` has the number of results that each unfinished operation has given so far."""
        process, _, f, value = entries[at]
        results = ends[at][2] if at in ends else None
        for after, result in step(state, "dequeue" if f == "drain" else f, value, process):
            if results is None:  # A drain of unknown outcome may always go on.
                yield after, left if f == "drain" else {x: left[x] for x in left if x != at}
            elif result == results[left[at]]:
                rest = {x: left[x] for x in left if x != at}
                yield after, rest if left[at] + 1 == len(results) else left | {at: left[at] + 1}

    furthest, seen, stack = 0, set(), [(state, dict.fromkeys(live, 0))]
    while stack:
        state, left = stack.pop()
        if (key := (state, frozenset(left.items()))) not in seen:
            seen.add(key)
            if not (owed := [ends[at][0] for at in left if at in ends]):
                return None
            furthest = max(furthest, min(owed))
            stack += [x for at in left if at < min(owed) for x in successors(state, left, at)]
    return furthest
