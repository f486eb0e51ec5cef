---- MODULE german_global ----
\* German's directory protocol for cache coherence, with three one-slot channels per client.
EXTENDS Naturals
CONSTANTS clients, values, None
VARIABLES cache, requests, grants, acks, sharers, toInvalidate, exclusive, command, client,
          memory, latest

Client == 0 .. clients - 1
Value == 0 .. values - 1
Data == Value \cup {None}
Msg(cmd, data) == [cmd |-> cmd, data |-> data]
Empty == Msg("Empty", None)
Invalid == [state |-> "I", data |-> None]

Init == /\ cache = [i \in Client |-> Invalid]
        /\ requests = [i \in Client |-> Empty]
        /\ grants = [i \in Client |-> Empty]
        /\ acks = [i \in Client |-> Empty]
        /\ sharers = {} /\ toInvalidate = {} /\ exclusive = FALSE
        /\ command = "Empty" /\ client = None /\ memory = 0 /\ latest = 0

SendRequest(i) ==
  /\ requests[i].cmd = "Empty"
  /\ \/ cache[i].state # "E" /\ requests' = [requests EXCEPT ![i].cmd = "ReqE"]
     \/ cache[i].state = "I" /\ requests' = [requests EXCEPT ![i].cmd = "ReqS"]
  /\ UNCHANGED <<cache, grants, acks, sharers, toInvalidate, exclusive, command, client,
                 memory, latest>>

ReceiveRequest(i) ==
  /\ command = "Empty" /\ requests[i].cmd # "Empty"
  /\ command' = requests[i].cmd /\ client' = i /\ toInvalidate' = sharers
  /\ requests' = [requests EXCEPT ![i] = Empty]
  /\ UNCHANGED <<cache, grants, acks, sharers, exclusive, memory, latest>>

SendInvalidate(i) ==
  /\ i \in toInvalidate /\ grants[i].cmd = "Empty"
  /\ command = "ReqE" \/ (command = "ReqS" /\ exclusive)
  /\ grants' = [grants EXCEPT ![i].cmd = "Inv"]
  /\ toInvalidate' = toInvalidate \ {i}
  /\ UNCHANGED <<cache, requests, acks, sharers, exclusive, command, client, memory, latest>>

Acknowledge(i) ==
  /\ grants[i].cmd = "Inv" /\ acks[i].cmd = "Empty"
  /\ grants' = [grants EXCEPT ![i] = Empty]
  /\ acks' = [acks EXCEPT ![i] = Msg("InvAck", IF cache[i].state = "E" THEN cache[i].data ELSE None)]
  /\ cache' = [cache EXCEPT ![i] = Invalid]
  /\ UNCHANGED <<requests, sharers, toInvalidate, exclusive, command, client, memory, latest>>

ReceiveAck(i) ==
  /\ command # "Empty" /\ acks[i].cmd # "Empty"
  /\ acks' = [acks EXCEPT ![i] = Empty]
  /\ sharers' = sharers \ {i}
  /\ exclusive' = FALSE
  /\ memory' = IF exclusive THEN acks[i].data ELSE memory
  /\ UNCHANGED <<cache, requests, grants, toInvalidate, command, client, latest>>

Grant ==
  /\ command # "Empty" /\ ~exclusive /\ grants[client].cmd = "Empty"
  /\ command = "ReqE" => sharers = {}
  /\ exclusive' = (command = "ReqE")
  /\ grants' = [grants EXCEPT ![client] = Msg(IF command = "ReqE" THEN "GntE" ELSE "GntS", memory)]
  /\ sharers' = sharers \cup {client}
  /\ command' = "Empty" /\ client' = None
  /\ UNCHANGED <<cache, requests, acks, toInvalidate, memory, latest>>

ReceiveGrant(i) ==
  /\ grants[i].cmd \in {"GntS", "GntE"}
  /\ cache' = [cache EXCEPT ![i] = [state |-> IF grants[i].cmd = "GntE" THEN "E" ELSE "S",
                                    data |-> grants[i].data]]
  /\ grants' = [grants EXCEPT ![i] = Empty]
  /\ UNCHANGED <<requests, acks, sharers, toInvalidate, exclusive, command, client, memory, latest>>

Store(i) ==
  /\ cache[i].state = "E"
  /\ \E v \in Value : cache' = [cache EXCEPT ![i].data = v] /\ latest' = v
  /\ UNCHANGED <<requests, grants, acks, sharers, toInvalidate, exclusive, command, client, memory>>

Next == \/ Grant
        \/ \E i \in Client : \/ SendRequest(i) \/ ReceiveRequest(i) \/ SendInvalidate(i)
                             \/ Acknowledge(i) \/ ReceiveAck(i) \/ ReceiveGrant(i) \/ Store(i)

TypeOK == /\ \A i \in Client :
               /\ cache[i].data \in Data
               /\ requests[i].cmd \in {"Empty", "ReqS", "ReqE"} /\ requests[i].data = None
               /\ grants[i].cmd \in {"Empty", "Inv", "GntS", "GntE"} /\ grants[i].data \in Data
               /\ acks[i].cmd \in {"Empty", "InvAck"} /\ acks[i].data \in Data
          /\ sharers \subseteq Client /\ toInvalidate \subseteq Client /\ memory \in Value

Coherent == \A i, j \in Client : i # j /\ cache[i].state = "E" => cache[j].state = "I"

DataIsFresh == /\ ~exclusive => memory = latest
               /\ \A i \in Client : cache[i].state # "I" => cache[i].data = latest
====
