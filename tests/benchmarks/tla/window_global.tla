---- MODULE window_global ----
\* Selective repeat over lossy FIFO links, with sequence numbers modulo twice the window.
EXTENDS Integers, Sequences, FiniteSets, TLC
CONSTANTS window, link_size, length
VARIABLES sent, base, acked, frames, acks, buffer, delivered

Number(position) == position % (2 * window)
Outstanding == (base .. Len(sent) - 1) \ acked
Without(seq, i) == SubSeq(seq, 1, i - 1) \o SubSeq(seq, i + 1, Len(seq))

RECURSIVE Drain(_, _)
Drain(held, out) ==
  LET expected == Number(Len(out)) IN
  IF expected \in DOMAIN held
  THEN Drain([k \in DOMAIN held \ {expected} |-> held[k]], Append(out, held[expected]))
  ELSE <<held, out>>

Init == /\ sent = <<>> /\ base = 0 /\ acked = {}
        /\ frames = <<>> /\ acks = <<>>
        /\ buffer = <<>> /\ delivered = <<>>

Accept ==
  /\ Len(sent) < length /\ Len(sent) < base + window
  /\ \E data \in {0, 1} : sent' = Append(sent, data)
  /\ UNCHANGED <<base, acked, frames, acks, buffer, delivered>>

Transmit ==
  /\ Len(frames) < link_size
  /\ \E i \in Outstanding : frames' = Append(frames, <<Number(i), sent[i + 1]>>)
  /\ UNCHANGED <<sent, base, acked, acks, buffer, delivered>>

ReceiveFrame ==
  /\ frames # <<>> /\ Len(acks) < link_size
  /\ LET number == Head(frames)[1]
         held == IF Number(number - Len(delivered)) < window
                 THEN (number :> Head(frames)[2]) @@ buffer ELSE buffer
         drained == Drain(held, delivered)
     IN buffer' = drained[1] /\ delivered' = drained[2] /\ acks' = Append(acks, number)
  /\ frames' = Tail(frames)
  /\ UNCHANGED <<sent, base, acked>>

ReceiveAck ==
  /\ acks # <<>>
  /\ acked' = acked \cup {i \in Outstanding : Number(i) = Head(acks)}
  /\ acks' = Tail(acks)
  /\ UNCHANGED <<sent, base, frames, buffer, delivered>>

Slide ==
  /\ base \in acked
  /\ acked' = acked \ {base}
  /\ base' = base + 1
  /\ UNCHANGED <<sent, frames, acks, buffer, delivered>>

LoseFrame ==
  /\ \E i \in DOMAIN frames : frames' = Without(frames, i)
  /\ UNCHANGED <<sent, base, acked, acks, buffer, delivered>>

LoseAck ==
  /\ \E i \in DOMAIN acks : acks' = Without(acks, i)
  /\ UNCHANGED <<sent, base, acked, frames, buffer, delivered>>

Next == Accept \/ Transmit \/ ReceiveFrame \/ ReceiveAck \/ Slide \/ LoseFrame \/ LoseAck

TypeOK == /\ Len(sent) \in base .. base + window
          /\ acked \subseteq base .. Len(sent) - 1
          /\ Cardinality(DOMAIN buffer) <= window
DeliversAPrefix == Len(delivered) <= Len(sent) /\ delivered = SubSeq(sent, 1, Len(delivered))
AckedWereReceived == \A i \in acked : i < Len(delivered) \/ Number(i) \in DOMAIN buffer
====
