"""`--search hunt`: many small searches that differ, beside the full one.

This is swarm verification. Each partial search draws a `Strategy`: tighter bounds, some steps
switched off, and an order that prefers the states that are most novel in a few random fields. A
partial search can only find a violation. It never adds to a verdict of `holds`.
"""
