---- MODULE lamport ----
\* Lamport's lock with logical clocks. It is the twin of both the global spec and that with nodes.
EXTENDS Naturals, Sequences, FiniteSets
CONSTANTS n, max_clock
VARIABLES clock, req, ack, net, crit

Proc == 1 .. n

Init == /\ clock = [p \in Proc |-> 1]
        /\ req = [p \in Proc |-> [q \in Proc |-> 0]]
        /\ ack = [p \in Proc |-> {}]
        /\ net = [p \in Proc |-> [q \in Proc |-> <<>>]]
        /\ crit = {}

TellAll(p, m) ==
  net' = [net EXCEPT ![p] = [q \in Proc |-> IF q = p THEN @[q] ELSE Append(@[q], m)]]

Request(p) ==
  /\ req[p][p] = 0
  /\ req' = [req EXCEPT ![p][p] = clock[p]]
  /\ TellAll(p, <<"req", clock[p]>>)
  /\ ack' = [ack EXCEPT ![p] = {p}]
  /\ UNCHANGED <<clock, crit>>

Receive(p, q) ==
  /\ net[q][p] # <<>>
  /\ LET kind == Head(net[q][p])[1]
         c == Head(net[q][p])[2]
     IN CASE kind = "req" ->
               /\ req' = [req EXCEPT ![p][q] = c]
               /\ clock' = [clock EXCEPT ![p] = IF c > @ THEN c + 1 ELSE @ + 1]
               /\ net' = [net EXCEPT ![q][p] = Tail(@), ![p][q] = Append(@, <<"ack", 0>>)]
               /\ UNCHANGED ack
          [] kind = "ack" ->
               /\ ack' = [ack EXCEPT ![p] = @ \cup {q}]
               /\ net' = [net EXCEPT ![q][p] = Tail(@)]
               /\ UNCHANGED <<clock, req>>
          [] kind = "rel" ->
               /\ req' = [req EXCEPT ![p][q] = 0]
               /\ net' = [net EXCEPT ![q][p] = Tail(@)]
               /\ UNCHANGED <<clock, ack>>
  /\ UNCHANGED crit

Enter(p) ==
  /\ ack[p] = Proc
  /\ \A q \in Proc \ {p} :
       req[p][q] # 0 => req[p][p] < req[p][q] \/ (req[p][p] = req[p][q] /\ p < q)
  /\ crit' = crit \cup {p}
  /\ UNCHANGED <<clock, req, ack, net>>

Leave(p) ==
  /\ p \in crit
  /\ crit' = crit \ {p}
  /\ TellAll(p, <<"rel", 0>>)
  /\ req' = [req EXCEPT ![p][p] = 0]
  /\ ack' = [ack EXCEPT ![p] = {}]
  /\ UNCHANGED clock

Next == \E p \in Proc : Request(p) \/ Enter(p) \/ Leave(p) \/ \E q \in Proc \ {p} : Receive(p, q)

ClocksAreSmall == \A p \in Proc : clock[p] <= max_clock

BoundedNetwork == \A p, q \in Proc : Len(net[p][q]) <= 3
Mutex == Cardinality(crit) <= 1
====
