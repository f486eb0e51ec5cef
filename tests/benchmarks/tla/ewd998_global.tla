---- MODULE ewd998_global ----
\* Safra's termination detection with delayed messages.
EXTENDS Integers
CONSTANT n
VARIABLES active, black, counter, pending, tpos, tsum, tblack
vars == <<active, black, counter, pending, tpos, tsum, tblack>>

Node == 0 .. n - 1

RECURSIVE Sum(_, _, _)
Sum(f, from, to) == IF from > to THEN 0 ELSE f[from] + Sum(f, from + 1, to)

Init == /\ active \in [Node -> BOOLEAN] /\ black \in [Node -> BOOLEAN]
        /\ counter = [i \in Node |-> 0] /\ pending = [i \in Node |-> 0]
        /\ tpos \in Node /\ tsum = 0 /\ tblack = TRUE

System ==
  /\ IF tpos = 0
     THEN /\ (tblack \/ black[0] \/ counter[0] + tsum > 0) = TRUE  \* one step, not one for each
          /\ tpos' = n - 1 /\ tsum' = 0 /\ tblack' = FALSE
     ELSE /\ ~active[tpos]
          /\ tpos' = tpos - 1 /\ tsum' = tsum + counter[tpos] /\ tblack' = (tblack \/ black[tpos])
  /\ black' = [black EXCEPT ![tpos] = FALSE]
  /\ UNCHANGED <<active, counter, pending>>

SendMsg(i) ==
  /\ active[i]
  /\ counter' = [counter EXCEPT ![i] = @ + 1]
  /\ \E j \in Node \ {i} : pending' = [pending EXCEPT ![j] = @ + 1]
  /\ UNCHANGED <<active, black, tpos, tsum, tblack>>

RecvMsg(i) ==
  /\ pending[i] > 0
  /\ pending' = [pending EXCEPT ![i] = @ - 1]
  /\ counter' = [counter EXCEPT ![i] = @ - 1]
  /\ black' = [black EXCEPT ![i] = TRUE]
  /\ active' = [active EXCEPT ![i] = TRUE]
  /\ UNCHANGED <<tpos, tsum, tblack>>

Deactivate(i) ==
  /\ active[i]
  /\ active' = [active EXCEPT ![i] = FALSE]
  /\ UNCHANGED <<black, counter, pending, tpos, tsum, tblack>>

Next == System \/ \E i \in Node : SendMsg(i) \/ RecvMsg(i) \/ Deactivate(i)
Spec == Init /\ [][Next]_vars /\ WF_vars(System)

Small == tsum <= 9 /\ \A i \in Node : counter[i] <= 3 /\ pending[i] <= 3

Terminated == \A i \in Node : ~active[i] /\ pending[i] = 0
Detected == tpos = 0 /\ ~tblack /\ tsum + counter[0] = 0 /\ ~black[0] /\ ~active[0]

DetectionIsRight == Detected => Terminated

Inv == /\ Sum(pending, 0, n - 1) = Sum(counter, 0, n - 1)
       /\ \/ (\A i \in tpos + 1 .. n - 1 : ~active[i]) /\ tsum = Sum(counter, tpos + 1, n - 1)
          \/ Sum(counter, 0, tpos) + tsum > 0
          \/ \E i \in 0 .. tpos : black[i]
          \/ tblack

Liveness == Terminated ~> Detected
====
