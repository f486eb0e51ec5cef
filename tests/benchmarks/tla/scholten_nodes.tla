---- MODULE scholten_nodes ----
\* Dijkstra and Scholten's termination detection, in which the busy workers form a tree.
\* Messages have no content, so they are only counted: work[w][v] is the work in flight from w
\* to v, and signals[w][v] the signals on their way back from v to w.
EXTENDS Naturals, FiniteSets
CONSTANTS workers, max_sends
VARIABLES active, parent, deficit, sent, work, signals

Worker == 1 .. workers
Root == 1
Nobody == 0
Zeros == [w \in Worker |-> 0]

RECURSIVE SumTo(_, _)
SumTo(f, w) == IF w = 0 THEN 0 ELSE f[w] + SumTo(f, w - 1)
Sum(f) == SumTo(f, workers)

Init == /\ active = [w \in Worker |-> w = Root]
        /\ parent = [w \in Worker |-> Nobody]
        /\ deficit = Zeros /\ sent = Zeros
        /\ work = [w \in Worker |-> Zeros] /\ signals = [w \in Worker |-> Zeros]

Delegate(w) ==
  /\ active[w] /\ sent[w] < max_sends
  /\ sent' = [sent EXCEPT ![w] = @ + 1]
  /\ deficit' = [deficit EXCEPT ![w] = @ + 1]
  /\ \E v \in Worker \ {w} : work' = [work EXCEPT ![w][v] = @ + 1]
  /\ UNCHANGED <<active, parent, signals>>

Finish(w) ==
  /\ active[w]
  /\ active' = [active EXCEPT ![w] = FALSE]
  /\ UNCHANGED <<parent, deficit, sent, work, signals>>

Detach(w) ==
  /\ ~active[w] /\ deficit[w] = 0 /\ parent[w] # Nobody
  /\ signals' = [signals EXCEPT ![parent[w]][w] = @ + 1]
  /\ parent' = [parent EXCEPT ![w] = Nobody]
  /\ UNCHANGED <<active, deficit, sent, work>>

ReceiveWork(w, v) ==
  /\ work[v][w] > 0
  /\ work' = [work EXCEPT ![v][w] = @ - 1]
  /\ active' = [active EXCEPT ![w] = TRUE]
  /\ IF w = Root \/ parent[w] # Nobody
     THEN signals' = [signals EXCEPT ![v][w] = @ + 1] /\ UNCHANGED parent
     ELSE parent' = [parent EXCEPT ![w] = v] /\ UNCHANGED signals
  /\ UNCHANGED <<deficit, sent>>

ReceiveSignal(w, v) ==
  /\ signals[w][v] > 0
  /\ signals' = [signals EXCEPT ![w][v] = @ - 1]
  /\ deficit' = [deficit EXCEPT ![w] = @ - 1]
  /\ UNCHANGED <<active, parent, sent, work>>

Next == \E w \in Worker : \/ Delegate(w) \/ Finish(w) \/ Detach(w)
                          \/ \E v \in Worker \ {w} : ReceiveWork(w, v) \/ ReceiveSignal(w, v)

DeficitsAddUp ==
  \A w \in Worker :
    deficit[w] = Sum(work[w]) + Sum(signals[w]) + Cardinality({c \in Worker : parent[c] = w})

RECURSIVE Ancestor(_, _)
Ancestor(w, hops) == IF hops = 0 \/ parent[w] = Nobody THEN w ELSE Ancestor(parent[w], hops - 1)

BusyWorkersReachTheRoot ==
  \A w \in Worker : active[w] \/ deficit[w] > 0 => Ancestor(w, workers) = Root

DetectionIsRight ==
  ~active[Root] /\ deficit[Root] = 0
    => \A w \in Worker : ~active[w] /\ work[w] = Zeros /\ signals[w] = Zeros
====
