"""The parts of the language that are written in terms of plain fields, steps and properties.

Each declaration here carries an *expansion*: a function that `System` calls once, and that adds
those fields, steps and properties to it. So no engine has code for a process, a refinement, a
linearizable object or a timer. An added method has an `origin`, which says what it stands for.
"""
