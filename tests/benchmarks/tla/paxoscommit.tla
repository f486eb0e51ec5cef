---- MODULE paxoscommit ----
\* One Paxos instance for each resource manager, with a set of all messages ever sent.
\* It is the twin of both the global spec and that with nodes.
EXTENDS Integers, FiniteSets
CONSTANTS rms, accs, ballots
VARIABLES rm, slot, msgs

RM == 1 .. rms
Acceptor == 1 .. accs
Ballot == 0 .. ballots - 1
Majority == {q \in SUBSET Acceptor : Cardinality(q) = accs \div 2 + 1}
Proposal(r, b, v) == [kind |-> "2a", ins |-> r, bal |-> b, val |-> v]
Vote(r, b, v, a) == [kind |-> "2b", ins |-> r, bal |-> b, val |-> v, acc |-> a]
Send(m) == msgs' = msgs \cup {m}

Init == /\ rm = [r \in RM |-> "working"]
        /\ slot = [r \in RM |-> [a \in Acceptor |-> [mbal |-> 0, bal |-> -1, val |-> "none"]]]
        /\ msgs = {}

RMVotes(r) ==
  /\ rm[r] = "working"
  /\ \E v \in {"prepared", "aborted"} : rm' = [rm EXCEPT ![r] = v] /\ Send(Proposal(r, 0, v))
  /\ UNCHANGED slot

RMLearns(r, kind, outcome) ==
  /\ [kind |-> kind] \in msgs
  /\ rm' = [rm EXCEPT ![r] = outcome]
  /\ UNCHANGED <<slot, msgs>>

Phase1a(r, b) == Send([kind |-> "1a", ins |-> r, bal |-> b]) /\ UNCHANGED <<rm, slot>>

Phase2a(r, b) ==
  /\ ~\E m \in msgs : m.kind = "2a" /\ m.ins = r /\ m.bal = b
  /\ \E q \in Majority :
       LET replies == {m \in msgs : m.kind = "1b" /\ m.ins = r /\ m.mbal = b /\ m.acc \in q}
           top == CHOOSE m \in replies : \A o \in replies : o.bal <= m.bal
       IN /\ {m.acc : m \in replies} = q
          /\ Send(Proposal(r, b, IF top.bal < 0 THEN "aborted" ELSE top.val))
  /\ UNCHANGED <<rm, slot>>

Decided(r, v) == \E b \in Ballot, q \in Majority : \A a \in q : Vote(r, b, v, a) \in msgs

\* Comparing with TRUE keeps TLC from taking the step once for each witness of the guard.
Decide ==
  /\ \/ (\A r \in RM : Decided(r, "prepared")) = TRUE /\ Send([kind |-> "commit"])
     \/ (\E r \in RM : Decided(r, "aborted")) = TRUE /\ Send([kind |-> "abort"])
  /\ UNCHANGED <<rm, slot>>

Phase1b(m, a) ==
  LET s == slot[m.ins][a]
  IN /\ s.mbal < m.bal
     /\ slot' = [slot EXCEPT ![m.ins][a].mbal = m.bal]
     /\ Send([kind |-> "1b", ins |-> m.ins, mbal |-> m.bal, bal |-> s.bal, val |-> s.val, acc |-> a])
     /\ UNCHANGED rm

Phase2b(m, a) ==
  /\ slot[m.ins][a].mbal <= m.bal
  /\ slot' = [slot EXCEPT ![m.ins][a] = [mbal |-> m.bal, bal |-> m.bal, val |-> m.val]]
  /\ Send(Vote(m.ins, m.bal, m.val, a))
  /\ UNCHANGED rm

Next == \/ \E r \in RM : \/ RMVotes(r)
                         \/ RMLearns(r, "commit", "committed") \/ RMLearns(r, "abort", "aborted")
                         \/ \E b \in Ballot \ {0} : Phase1a(r, b) \/ Phase2a(r, b)
        \/ Decide
        \/ \E m \in msgs : \/ m.kind = "1a" /\ \E a \in Acceptor : Phase1b(m, a)
                           \/ m.kind = "2a" /\ \E a \in Acceptor : Phase2b(m, a)

Consistent == ~\E r, s \in RM : rm[r] = "aborted" /\ rm[s] = "committed"
====
