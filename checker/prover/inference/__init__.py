"""Infers lemmas. It only proposes them: Houdini judges each, as it does those that a user wrote.

A candidate is a clause over `atoms`, which relate the `expressions` of a few quantified variables.
It must be true in the `samples`, which are states of random runs. The `search` asks a bounded
`instance` of the system for a counterexample to induction, and finds `clauses` that exclude it.
`source` writes the clauses that the proof needs as Python.
"""
