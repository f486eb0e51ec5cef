"""The command `checker prove`."""

from typing import Any

import click

from checker.api import prove
from checker.cli.exports import Exports, export_options
from checker.cli.flags import JSON, LEMMA_FILE, THREADS, TIMEOUT, spec_command
from checker.cli.output import say, with_progress
from checker.language.spec import Spec
from checker.prover.options import ProofOptions
from checker.prover.result import INFERRED
from checker.report.proof import proof_text

_HELP = "Prove SPEC for every size. A size or a parameter that you give is fixed."
PROVE_OPTIONS = [
    click.Option(["--bug"], metavar="NAME", help="Try to prove a known mistake instead."),
    click.Option(
        ["--property", "properties"], metavar="NAME", multiple=True,
        help="Prove only this property. May be repeated.",
    ),
    LEMMA_FILE,
    click.Option(["--no-lemmas"], is_flag=True, help="Ignore NAME_lemmas.py beside the spec."),
    click.Option(["--no-infer"], is_flag=True, help="Use the given lemmas, and infer none."),
    click.Option(["--write-lemmas"], metavar="FILE", help="Save the inferred lemmas there."),
    click.Option(
        ["--seed"], type=int, metavar="N",
        help=f"For Z3 and the random runs. Default: {ProofOptions.seed}.",
    ),
    click.Option(
        ["--attempts"], type=int, metavar="N",
        help=f"Seeds to try on each obligation. Default: {ProofOptions.attempts}.",
    ),
    click.Option(
        ["--solver-timeout"], type=float, metavar="SECONDS",
        help=f"The longest that one query may take. Default: {ProofOptions.solver_timeout:g}.",
    ),
    TIMEOUT,
    click.Option(["--max-memory"], metavar="SIZE", help="Give up at this size, such as 2GB."),
    THREADS,
    click.Option(["--smtlib"], metavar="DIR", help="Write the obligations there, as SMT-LIB."),
    click.Option(
        ["--verbose"], is_flag=True,
        help="List every obligation, counterexample to induction and inferred lemma.",
    ),
    *export_options(),
    JSON,
]  # fmt: skip


def _prove(spec: type[Spec], options: dict[str, Any]) -> int:
    as_json, verbose = options.pop("json"), options.pop("verbose")
    exports = Exports(options, as_json=as_json)
    options["lemmas"], options["infer"] = not options.pop("no_lemmas"), not options.pop("no_infer")
    proof = with_progress(prove, spec, options)
    if options.get("write_lemmas") and not any(each.kind == INFERRED for each in proof.lemmas):
        say("note: No lemma was inferred, so --write-lemmas wrote nothing.", err=True)
    return exports.present(proof, lambda each: proof_text(each, verbose))


prove_command = spec_command("prove", _HELP, PROVE_OPTIONS, _prove)
