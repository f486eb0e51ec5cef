"""Runs one proof, and writes the files that were asked for."""

from collections.abc import Collection

from checker.limits.interrupts import Interrupted, Stopped, never_swallowed
from checker.prover import export
from checker.prover.attempt import ProofAttempt
from checker.prover.conclusion import conclude, located
from checker.prover.lemma_file import LemmaFile
from checker.prover.options import ProofOptions
from checker.prover.result import Proof
from checker.prover.subject import Subject
from checker.prover.translate.errors import OutsideSubset


def prove(subject: Subject, properties: Collection[str], options: ProofOptions) -> Proof:
    """Proves the named properties, or all of them if none is named."""
    attempt = ProofAttempt(subject, properties, options)
    if options.smtlib is not None:
        export.prepare(options.smtlib)
    target = options.write_lemmas
    lemma_file = None if target is None else LemmaFile(target, subject)
    try:
        with never_swallowed():
            attempt.run()
    except OutsideSubset as problem:
        attempt.reason, attempt.refusals = located(problem), [problem]
    except RecursionError:
        attempt.reason = "its formulas are nested too deeply"
    except Stopped as stop:
        attempt.reason = str(stop)
    except KeyboardInterrupt:
        attempt.reason = "it was interrupted"
        raise Interrupted(conclude(attempt)) from None
    if options.smtlib is not None:
        export.write(options.smtlib, attempt.tracked)
    if lemma_file and attempt.inferred and all(map(attempt.is_proved, attempt.inferred)):
        lemma_file.write(attempt.source)
    return conclude(attempt)
