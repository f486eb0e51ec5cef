---- MODULE bakery_global ----
\* Lamport's bakery lock, in which each read or write of a register is a step of its own.
EXTENDS Naturals, FiniteSets
CONSTANTS n, max_ticket, None
VARIABLES choosing, ticket, procs

Proc == 1 .. n
Others(i) == Proc \ {i}
Larger(a, b) == IF a > b THEN a ELSE b
GoesBefore(i, j) == ticket[j] = 0 \/ ticket[i] < ticket[j] \/ (ticket[i] = ticket[j] /\ i < j)

Init == /\ choosing = [i \in Proc |-> FALSE]
        /\ ticket = [i \in Proc |-> 0]
        /\ procs = [i \in Proc |-> [pc |-> "idle", unread |-> {}, highest |-> 0, waitingFor |-> None]]

Arrive(i) ==
  /\ procs[i].pc = "idle"
  /\ choosing' = [choosing EXCEPT ![i] = TRUE]
  /\ procs' = [procs EXCEPT ![i].unread = Others(i), ![i].pc = "reading"]
  /\ UNCHANGED ticket

ReadTicket(i) ==
  /\ procs[i].pc = "reading"
  /\ \E j \in procs[i].unread :
       procs' = [procs EXCEPT ![i].unread = @ \ {j}, ![i].highest = Larger(@, ticket[j])]
  /\ UNCHANGED <<choosing, ticket>>

TakeTicket(i) ==
  /\ procs[i].pc = "reading" /\ procs[i].unread = {} /\ procs[i].highest < max_ticket
  /\ ticket' = [ticket EXCEPT ![i] = procs[i].highest + 1]
  /\ procs' = [procs EXCEPT ![i].highest = 0, ![i].pc = "chosen"]
  /\ UNCHANGED choosing

LeaveDoorway(i) ==
  /\ procs[i].pc = "chosen"
  /\ choosing' = [choosing EXCEPT ![i] = FALSE]
  /\ procs' = [procs EXCEPT ![i].unread = Others(i), ![i].pc = "waiting"]
  /\ UNCHANGED ticket

SeeChosen(i) ==
  /\ procs[i].pc = "waiting" /\ procs[i].waitingFor = None
  /\ \E j \in procs[i].unread : ~choosing[j] /\ procs' = [procs EXCEPT ![i].waitingFor = j]
  /\ UNCHANGED <<choosing, ticket>>

Overtake(i) ==
  LET j == procs[i].waitingFor IN
  /\ procs[i].pc = "waiting" /\ j # None /\ GoesBefore(i, j) = TRUE
  /\ procs' = [procs EXCEPT ![i].unread = @ \ {j}, ![i].waitingFor = None]
  /\ UNCHANGED <<choosing, ticket>>

Enter(i) ==
  /\ procs[i].pc = "waiting" /\ procs[i].unread = {}
  /\ procs' = [procs EXCEPT ![i].pc = "critical"]
  /\ UNCHANGED <<choosing, ticket>>

Leave(i) ==
  /\ procs[i].pc = "critical"
  /\ ticket' = [ticket EXCEPT ![i] = 0]
  /\ procs' = [procs EXCEPT ![i].pc = "idle"]
  /\ UNCHANGED choosing

Next == \E i \in Proc : \/ Arrive(i) \/ ReadTicket(i) \/ TakeTicket(i) \/ LeaveDoorway(i)
                        \/ SeeChosen(i) \/ Overtake(i) \/ Enter(i) \/ Leave(i)

TypeOK == \A i \in Proc : /\ ticket[i] \in 0 .. max_ticket
                          /\ procs[i].highest \in 0 .. max_ticket
                          /\ procs[i].unread \subseteq Others(i)
                          /\ procs[i].waitingFor \in procs[i].unread \cup {None}
MutualExclusion == Cardinality({i \in Proc : procs[i].pc = "critical"}) <= 1
ServedInOrder == \A i \in Proc : procs[i].pc = "critical" => \A j \in Others(i) : GoesBefore(i, j)
====
