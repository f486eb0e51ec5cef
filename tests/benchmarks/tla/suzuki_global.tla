---- MODULE suzuki_global ----
\* Suzuki and Kasami's lock, in which a token goes to those who broadcast a numbered request.
EXTENDS Naturals, Sequences, FiniteSets
CONSTANTS n, max_requests, None
VARIABLES pc, heard, token, msgs

Proc == 1 .. n
InOrder == [p \in Proc |-> p]
Zeros == [p \in Proc |-> 0]
Privilege(dst, t) == [kind |-> "privilege", dst |-> dst, token |-> t]

Init == /\ pc = [p \in Proc |-> "idle"]
        /\ heard = [p \in Proc |-> Zeros]
        /\ token = [p \in Proc |-> IF p = 1 THEN [served |-> Zeros, queue |-> <<>>] ELSE None]
        /\ msgs = {}

Request(p) ==
  /\ pc[p] = "idle"
  /\ IF token[p] # None
     THEN pc' = [pc EXCEPT ![p] = "critical"] /\ UNCHANGED <<heard, msgs>>
     ELSE /\ pc' = [pc EXCEPT ![p] = "waiting"]
          /\ heard' = [heard EXCEPT ![p][p] = @ + 1]
          /\ msgs' = msgs \cup {[kind |-> "request", src |-> p, dst |-> q, number |-> heard[p][p] + 1]
                                : q \in Proc \ {p}}
  /\ UNCHANGED token

ReceiveRequest(m) ==
  LET p == m.dst
      number == IF m.number > heard[p][m.src] THEN m.number ELSE heard[p][m.src]
  IN /\ m.kind = "request"
     /\ heard' = [heard EXCEPT ![p][m.src] = number]
     /\ IF token[p] # None /\ pc[p] = "idle" /\ number = token[p].served[m.src] + 1
        THEN /\ token' = [token EXCEPT ![p] = None]
             /\ msgs' = (msgs \ {m}) \cup {Privilege(m.src, token[p])}
        ELSE msgs' = msgs \ {m} /\ UNCHANGED token
     /\ UNCHANGED pc

ReceivePrivilege(m) ==
  /\ m.kind = "privilege"
  /\ msgs' = msgs \ {m}
  /\ token' = [token EXCEPT ![m.dst] = m.token]
  /\ pc' = [pc EXCEPT ![m.dst] = "critical"]
  /\ UNCHANGED heard

Leave(p) ==
  LET served == [token[p].served EXCEPT ![p] = heard[p][p]]
      old == token[p].queue
      IsNew(q) == heard[p][q] = served[q] + 1 /\ \A i \in DOMAIN old : old[i] # q
      queue == old \o SelectSeq(InOrder, IsNew)
  IN /\ pc[p] = "critical"
     /\ pc' = [pc EXCEPT ![p] = "idle"]
     /\ IF queue # <<>>
        THEN /\ token' = [token EXCEPT ![p] = None]
             /\ msgs' = msgs \cup {Privilege(Head(queue), [served |-> served, queue |-> Tail(queue)])}
        ELSE token' = [token EXCEPT ![p].served = served] /\ UNCHANGED msgs
     /\ UNCHANGED heard

Next == \/ \E p \in Proc : Request(p) \/ Leave(p)
        \/ \E m \in msgs : ReceiveRequest(m) \/ ReceivePrivilege(m)

FewRequests == \A p \in Proc : heard[p][p] <= max_requests

TypeOK == /\ pc \in [Proc -> {"idle", "waiting", "critical"}]
          /\ heard \in [Proc -> [Proc -> Nat]]
          /\ \A m \in msgs : m.dst \in Proc

Mutex == Cardinality({p \in Proc : pc[p] = "critical"}) <= 1

OneToken == Cardinality({p \in Proc : token[p] # None})
              + Cardinality({m \in msgs : m.kind = "privilege"}) = 1

TokenGoesToAWaiter == \A m \in msgs : m.kind = "privilege" => pc[m.dst] = "waiting"
====
