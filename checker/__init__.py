"""Write a distributed protocol as typed Python state machines, and check every run of it."""

from checker.api import check, draft_map, prove, simulate, state_graph, verify
from checker.derived.linearizability import History, linearizable
from checker.derived.processes import process
from checker.derived.refinement import refines
from checker.derived.timers import timer
from checker.derived.waits import ask, ask_quorum, pause, receive, until
from checker.explorer.result import Result
from checker.language.bugs import bug
from checker.language.declare import (
    action,
    budget,
    constraint,
    critical_section,
    end_of_run,
    eventually,
    eventually_always,
    external,
    fair,
    for_each,
    ghost,
    initial,
    initial_condition,
    invariant,
    joint,
    leads_to,
    measure,
    milestone,
    on,
    on_recover,
    on_send,
    param,
    proper_end,
    role,
    shared,
    step_property,
    strongly_fair,
    volatile,
    witness,
)
from checker.language.errors import SpecError
from checker.language.graphs import HappenedBefore, Ring, nobody_waits_in_a_cycle
from checker.language.ids import Id
from checker.language.lemmas import goal, lemma
from checker.language.spec import Budget, Envelope, Message, Node, Role, RunStats, Spec, because
from checker.limits.interrupts import Interrupted
from checker.limits.watchdog import Progress
from checker.prover.result import Proof
from checker.recorder import Recorder
from checker.report.dot import to_dot
from checker.report.exports import to_html, to_itf, to_mermaid, to_shiviz, to_svg
from checker.report.renderers import NoRun, to_json, to_text
from checker.report.simulation import to_csv
from checker.runs.results import Counterexample, Verdict
from checker.simulator.result import Simulation
from checker.verifier.log.line import Line
from checker.verifier.log.log_map import LogEvent, LogMap
from checker.verifier.result import Verification

__all__ = [
    "Budget",
    "Counterexample",
    "Envelope",
    "HappenedBefore",
    "History",
    "Id",
    "Interrupted",
    "Line",
    "LogEvent",
    "LogMap",
    "Message",
    "NoRun",
    "Node",
    "Progress",
    "Proof",
    "Recorder",
    "Result",
    "Ring",
    "Role",
    "RunStats",
    "Simulation",
    "Spec",
    "SpecError",
    "Verdict",
    "Verification",
    "action",
    "ask",
    "ask_quorum",
    "because",
    "budget",
    "bug",
    "check",
    "constraint",
    "critical_section",
    "draft_map",
    "end_of_run",
    "eventually",
    "eventually_always",
    "external",
    "fair",
    "for_each",
    "ghost",
    "goal",
    "initial",
    "initial_condition",
    "invariant",
    "joint",
    "leads_to",
    "lemma",
    "linearizable",
    "measure",
    "milestone",
    "nobody_waits_in_a_cycle",
    "on",
    "on_recover",
    "on_send",
    "param",
    "pause",
    "process",
    "proper_end",
    "prove",
    "receive",
    "refines",
    "role",
    "shared",
    "simulate",
    "state_graph",
    "step_property",
    "strongly_fair",
    "timer",
    "to_csv",
    "to_dot",
    "to_html",
    "to_itf",
    "to_json",
    "to_mermaid",
    "to_shiviz",
    "to_svg",
    "to_text",
    "until",
    "verify",
    "volatile",
    "witness",
]
