"""Steps in which order, laziness or identity matters. They go into the spec of programs.py.

Each step has its outcome: either words of the prover's refusal, or COMPARED if the prover takes the
step, and its formulas must then agree with CPython.
"""

COMPARED = None
ITERATOR = "changes what its own iterator reads"
ALIAS_IN_LOOP = "changes a collection that it reads by another name"
STALE_ALIAS = "another name for a collection that has since been changed"
SECOND_NAME = "its collection may have a second name"

TRAPS = {
    # A generator that sees what its user has changed
    "self.row.extend(y for y in (9, 9) if y not in self.row)": ITERATOR,
    "self.row += (y for y in (9, 9) if y not in self.row)": ITERATOR,
    "self.some.update(y for y in (8, 9) if y - 1 not in self.some)": ITERATOR,
    """
    seen = set()
    for x in (y for y in (1, 1) if y not in seen):
        seen.add(x)
        self.a += 1
    """: ITERATOR,
    """
    done = False
    for x in (y for y in self.row if not done):
        done = True
        self.a += 1
    """: ITERATOR,
    # The parts of one loop, in an order that is not theirs
    """
    last = False
    for x in sorted((2, 1)):
        if x == 1:
            last = True
        else:
            last = False
    self.flag = last
    """: "last carries over between iterations",
    """
    for x in sorted((2, 1)):
        assert x == 2
        self.require(x == 1)
    """: COMPARED,
    # Two names for one object
    """
    old = self.some
    for i in range(self.a + 5):
        if i - 1 in old:
            self.some.add(i)
    """: ALIAS_IN_LOOP,
    """
    old = self.row
    for i in range(len(self.row)):
        self.row[i] = old[0] + 1
    """: ALIAS_IN_LOOP,
    """
    rows = [[], []]
    by_size = sorted(rows, key=len)
    rows[0].append(1)
    self.flag = any(by_size)
    """: STALE_ALIAS,
    """
    for this, later in pairwise([[], [], []]):
        later.append(1)
        self.a += len(this)
    """: SECOND_NAME,
    """
    mine = [i for i in self.others]
    same = mine
    mine += [self.id]
    self.a = len(same)
    """: "cannot change in place a list",
    """
    mine = self.some if self.flag else frozenset()
    mine |= {9}
    """: "cannot change in place a frozenset or a set",
    """
    inner, rows = [], []
    rows.append(inner)
    rows.append(inner)
    rows.pop().append(1)
    self.a = len(rows[0])
    """: "not a field or a variable",
    """
    def renew():
        self.some = set(self.some)
        return 9
    self.some.add(renew())
    """: "some changes in the middle of its own use",
    """
    mine = [x for x in self.row if x]
    self.out = mine
    self.row = mine
    self.row.append(9)
    """: SECOND_NAME,
    """
    inner, rows = [], []
    rows.append(inner)
    rows.append([])
    inner.append(1)
    self.a = len(rows[0])
    """: STALE_ALIAS,
    """
    inner, rows = [], []
    rows.append(inner)
    popped = rows.pop()
    inner.append(1)
    self.a = len(popped)
    """: STALE_ALIAS,
    """
    get = self.table.get
    for k in range(self.a + 3):
        self.table[k] = get(k - 1, 0) + 1
    """: "get is kept, and called in a loop",
    """
    mine = [5, 0]
    self.row[mine.pop():] = mine
    """: STALE_ALIAS,
    # What Python refuses
    "self.flag = 4 in Mode": "cannot look inside Mode",
    "self.flag = [1] in self.table.keys()": "a key holds a list",
    "self.flag = (self,) in {(self.id,)}": "mixes nodes and ids",
    "self.spec.peers[0].broadcast([], Note(1))": COMPARED,
    "self.out = dict([Bag(frozenset(), ())])": "a dict's entry from a Bag",
    "self.flag = isinstance(self.a, (int, str) if self.flag else (int,))": "takes a plain class",
    # Totals
    """
    some = self.others
    for x in self.row:
        if x > 5:
            some = None
    self.flag = some is None
    """: "some changes its kind",
    """
    def bump():
        self.a += 1
        return True
    for x in self.row:
        self.require(any(bump() for _ in (1, 2)))
    """: "A comprehension or a key changes a",
    """
    def bump():
        self.a += 1
        return 1
    for x in self.row:
        self.a += bump()
    """: "changes its own target",
    # Unpacking
    """
    first, *rest = self.row
    same = rest
    rest.append(1)
    self.a = len(same)
    """: STALE_ALIAS,
    """
    rows = [[], []]
    first, *rest = rows
    rest[0].append(1)
    """: SECOND_NAME,
    # Loops that end early
    """
    for x in self.row:
        if self.choose((True, False)):
            break
        self.a += 1
    """: "A choice decides where this loop ends",
    """
    for x in [*self.row, 7, *self.row]:
        self.a += 1
        if x == 0:
            break
    """: COMPARED,
    # While loops
    """
    old = self.row
    while self.a < 5:
        self.a += len(old)
        self.row.append(1)
    """: "may have a second name",
    """
    mine = []
    while self.a < 5:
        self.a += 1
        self.row.append(1)
        mine = self.row
    """: "may have a second name",
    """
    old = self.row
    while self.row:
        self.row.pop()
    self.a = len(old)
    """: STALE_ALIAS,
    """
    while self.a < 5:
        if self.a > 3:
            self.b = last
        last = self.a
        self.a += 1
    """: "last comes from an iteration",
    """
    for x in self.row:
        while self.a < x:
            self.a += 1
    """: "a carries over between iterations",
    """
    i = 0
    while i < 2:
        self.spec.peers[i].a += 1
        i += 1
    """: "a field of several nodes",
    """
    def halved(n):
        while n > 1:
            n //= 2
        return n
    self.flag = any(halved(x) for x in self.row)
    """: "must count up or down to a bound",
    # Running extremes
    """
    for x in self.row:
        self.a = max(self.a, x + self.a)
    """: "a carries over between iterations",
    """
    for x in self.row:
        self.a = max(self.a, x)
        self.a = min(self.a, 1)
    """: "a carries over between iterations",
    """
    mine = {}
    for x in self.row:
        for y in self.some:
            if x != y:
                mine[x] = min(y - x, mine.get(x, -2))
    self.table = mine
    """: COMPARED,
    # Messages that differ only in ghost fields
    """
    notes = {Tagged(1, 2)}
    notes.add(Tagged(self.a, 3))
    self.b = sum(x.tag for x in {x for x in notes if x.n})
    """: COMPARED,
    "self.b = len({Tagged(1, x) for x in self.some})": "differ only in ghost fields",
    "self.b = len({Tagged(*x) for x in self.pairs})": "differ only in ghost fields",
    # Keys
    """
    for i in range(-len(self.row), 0):
        self.row[i] = 7
    """: "row carries over between iterations",
    """
    self.table[None] = 0
    for i in self.some:
        self.table[i] = 1
    """: "table carries over between iterations",
    "self.a = Entry(1, self.b).index": COMPARED,
    "self.a = max([Entry(1, 5), Entry(2, self.b)]).count(0)": COMPARED,
}
