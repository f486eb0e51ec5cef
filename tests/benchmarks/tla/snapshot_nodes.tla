---- MODULE snapshot_nodes ----
\* Chandy and Lamport's snapshot of a bank whose branches send each other money.
EXTENDS Naturals, Sequences
CONSTANTS branches, money, max_transfers, None
VARIABLES balance, transfers, recorded, recording, caught, net

Branch == 1 .. branches
Total == money * branches
Marker == 0  \* Any other message is the amount of a transfer.

RECURSIVE SumTo(_, _)
SumTo(s, i) == IF i = 0 THEN 0 ELSE s[i] + SumTo(s, i - 1)
Sum(s) == SumTo(s, Len(s))

Init == /\ balance = [b \in Branch |-> money]
        /\ transfers = [b \in Branch |-> 0]
        /\ recorded = [b \in Branch |-> None]
        /\ recording = [b \in Branch |-> {}]
        /\ caught = [b \in Branch |-> [c \in Branch |-> 0]]
        /\ net = [b \in Branch |-> [c \in Branch |-> <<>>]]

Transfer(b) ==
  /\ transfers[b] < max_transfers
  /\ \E amount \in 1 .. balance[b], c \in Branch \ {b} :
       /\ balance' = [balance EXCEPT ![b] = @ - amount]
       /\ net' = [net EXCEPT ![b][c] = Append(@, amount)]
  /\ transfers' = [transfers EXCEPT ![b] = @ + 1]
  /\ UNCHANGED <<recorded, recording, caught>>

Record(b, awaited, channels) ==
  /\ recorded' = [recorded EXCEPT ![b] = balance[b]]
  /\ recording' = [recording EXCEPT ![b] = awaited]
  /\ net' = [channels EXCEPT ![b] = [c \in Branch |-> IF c = b THEN @[c] ELSE Append(@[c], Marker)]]

StartSnapshot(b) ==
  /\ recorded[b] = None
  /\ Record(b, Branch \ {b}, net)
  /\ UNCHANGED <<balance, transfers, caught>>

Receive(b, c) ==
  LET m == Head(net[c][b])
      rest == [net EXCEPT ![c][b] = Tail(@)]
  IN /\ net[c][b] # <<>>
     /\ IF m # Marker
        THEN /\ balance' = [balance EXCEPT ![b] = @ + m]
             /\ caught' = IF c \in recording[b] THEN [caught EXCEPT ![b][c] = @ + m] ELSE caught
             /\ net' = rest
             /\ UNCHANGED <<recorded, recording>>
        ELSE /\ IF recorded[b] = None
                THEN Record(b, Branch \ {b, c}, rest)
                ELSE /\ recording' = [recording EXCEPT ![b] = @ \ {c}]
                     /\ net' = rest
                     /\ UNCHANGED recorded
             /\ UNCHANGED <<balance, caught>>
     /\ UNCHANGED transfers

Next == \E b \in Branch : Transfer(b) \/ StartSnapshot(b) \/ \E c \in Branch \ {b} : Receive(b, c)

MoneyIsConserved ==
  Sum([b \in Branch |-> balance[b] + Sum([c \in Branch |-> Sum(net[b][c])])]) = Total

MarkersAreAwaited ==
  \A b, c \in Branch : \A i \in DOMAIN net[c][b] :
    net[c][b][i] = Marker => recorded[b] = None \/ c \in recording[b]

SnapshotIsConsistent ==
  (\A b \in Branch : recorded[b] # None /\ recording[b] = {})
    => Sum([b \in Branch |-> recorded[b] + Sum(caught[b])]) = Total
====
