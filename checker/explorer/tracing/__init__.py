"""Finds what a step or a property really depends on, by running a rewritten copy of its code.

The tables otherwise key a result on every whole field that the call read. A traced call reads less:

- It reads a field that is stored by parts one entry or one member at a time (`values`, `filters`).
- After an expression or a turn of a loop, only its outcome counts, and not what it read (`trace`).
  So a conjunction over parts costs the sum of their cases, and not the product.
- Each option of a choice has its own reads (`loops`).

`rewrite` makes the copy, which calls `hooks`, and `call` runs it. `diagram` enters the traces into
the kernel's tables. `confirmation` compares each traced result with that of the code as written.
"""
