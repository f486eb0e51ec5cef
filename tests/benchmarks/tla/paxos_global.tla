---- MODULE paxos_global ----
\* Single-decree Paxos, with a set of all messages ever sent.
EXTENDS Integers, FiniteSets
CONSTANTS n, max_ballot
VARIABLES maxBal, maxVBal, maxVal, msgs
vars == <<maxBal, maxVBal, maxVal, msgs>>

Acceptor == 1 .. n
Ballot == 0 .. max_ballot
Value == {"v1", "v2"}
Quorum == {q \in SUBSET Acceptor : Cardinality(q) = n \div 2 + 1}
Proposal(b, v) == [kind |-> "2a", bal |-> b, val |-> v]
Send(m) == msgs' = msgs \cup {m}

Init == /\ maxBal = [a \in Acceptor |-> -1]
        /\ maxVBal = [a \in Acceptor |-> -1]
        /\ maxVal = [a \in Acceptor |-> "none"]
        /\ msgs = {}

Phase1a(b) == Send([kind |-> "1a", bal |-> b]) /\ UNCHANGED <<maxBal, maxVBal, maxVal>>

Phase1b(a) ==
  \E m \in msgs :
    /\ m.kind = "1a" /\ m.bal > maxBal[a]
    /\ maxBal' = [maxBal EXCEPT ![a] = m.bal]
    /\ Send([kind |-> "1b", bal |-> m.bal, acc |-> a, vbal |-> maxVBal[a], val |-> maxVal[a]])
    /\ UNCHANGED <<maxVBal, maxVal>>

Phase2a(b) ==
  /\ ~\E m \in msgs : m.kind = "2a" /\ m.bal = b
  /\ \E q \in Quorum :
       LET replies == {m \in msgs : m.kind = "1b" /\ m.bal = b /\ m.acc \in q}
           top == CHOOSE m \in replies : \A o \in replies : o.vbal <= m.vbal
       IN /\ {m.acc : m \in replies} = q
          /\ \E v \in IF top.vbal < 0 THEN Value ELSE {top.val} : Send(Proposal(b, v))
  /\ UNCHANGED <<maxBal, maxVBal, maxVal>>

Phase2b(a) ==
  \E m \in msgs :
    /\ m.kind = "2a" /\ m.bal >= maxBal[a]
    /\ maxBal' = [maxBal EXCEPT ![a] = m.bal]
    /\ maxVBal' = [maxVBal EXCEPT ![a] = m.bal]
    /\ maxVal' = [maxVal EXCEPT ![a] = m.val]
    /\ Send([kind |-> "2b", bal |-> m.bal, acc |-> a, val |-> m.val])

Next == \/ \E b \in Ballot : Phase1a(b) \/ Phase2a(b)
        \/ \E a \in Acceptor : Phase1b(a) \/ Phase2b(a)
Spec == Init /\ [][Next]_vars

Votes == {<<m.acc, m.bal, m.val>> : m \in {o \in msgs : o.kind = "2b"}}

ShownSafe(votes, b, v) ==
  \E q \in Quorum :
    /\ \A a \in q : maxBal[a] >= b
    /\ \E c \in -1 .. b - 1 :
         /\ c = -1 \/ \E a \in q : <<a, c, v>> \in votes
         /\ ~\E vote \in votes : vote[1] \in q /\ c < vote[2] /\ vote[2] < b

Inv ==
  LET votes == Votes
  IN /\ \A a \in Acceptor :
          /\ maxBal[a] >= maxVBal[a]
          /\ IF maxVBal[a] < 0 THEN maxVal[a] = "none" ELSE <<a, maxVBal[a], maxVal[a]>> \in votes
     /\ \A m \in msgs :
          /\ m.kind = "1b" => /\ maxBal[m.acc] >= m.bal
                              /\ m.vbal < 0 \/ <<m.acc, m.vbal, m.val>> \in votes
          /\ m.kind = "2a" => /\ ShownSafe(votes, m.bal, m.val)
                              /\ \A o \in msgs : o.kind = "2a" /\ o.bal = m.bal => o = m
          /\ m.kind = "2b" => maxVBal[m.acc] >= m.bal /\ Proposal(m.bal, m.val) \in msgs

VotingStep ==
  LET old == Votes
      new == Votes'
      moved == {a \in Acceptor : maxBal'[a] # maxBal[a]}
  IN IF old = new
     THEN Cardinality(moved) <= 1 /\ \A a \in moved : maxBal'[a] > maxBal[a]
     ELSE \E vote \in new \ old :
            LET a == vote[1]  b == vote[2]  v == vote[3]
            IN /\ new = old \cup {vote}
               /\ maxBal[a] <= b /\ maxBal'[a] = b /\ moved \subseteq {a}
               /\ \A other \in old : other[2] = b => other[1] # a /\ other[3] = v
               /\ ShownSafe(old, b, v)

RefinesVoting == [][VotingStep]_vars
====
