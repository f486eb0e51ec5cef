-- Single-decree Paxos with the acceptors as a scalarset. The benchmark puts the constants A, P
-- (1..3) and L in front of this file. Proposers are not symmetric, because ballots are ordered.
-- The steps are those of paxos.m. All that the state says about an acceptor is in one number,
-- so Rumur's heuristic sort is quick and finds one state for each class.

const
  -- In round one, 0 is nothing, and PROMISE + n is a Promise that reports accepted ballot n.
  COUNTED: 1; PREPARE: 2; PROMISE: 3;
  -- In round two, 0 is nothing.
  LEARNED: 1; ACCEPT: 2; ACCEPTED: 3;
  -- An acceptor's number has fields of three bits, at these places. ONE + b holds round one of
  -- ballot b, and TWO + b holds round two.
  PROMISED: 0; VOTED: 1; ONE: 1; TWO: 1 + P;
type
  acceptor: scalarset(A);
  ballot: 1..P;
  place: 0..TWO + P;
  field: 0..7;
var
  fields: array [acceptor] of 0..(1 << 3 * (TWO + P + 1)) - 2;
  phase: array [ballot] of enum { IDLE, PREPARING, DONE };
  best: array [ballot] of 0..P - 1;
  value: array [ballot] of 0..P;
  lost: 0..L;

function get(a: acceptor; at: place): field;
begin return (fields[a] >> 3 * at) & 7; end;

procedure assign(a: acceptor; at: place; new: field);
begin fields[a] := (fields[a] & ~(7 << 3 * at)) | (new << 3 * at); end;

function majority(at: place; wanted: field): boolean;
var votes: 0..A;
begin
  votes := 0;
  for a: acceptor do
    if get(a, at) = wanted then votes := votes + 1; end;
  end;
  return votes > A / 2;
end;

startstate begin clear fields; clear phase; clear best; clear value; clear lost; end;

ruleset b: ballot do
  rule "start" phase[b] = IDLE ==>
  begin
    phase[b] := PREPARING;
    for a: acceptor do assign(a, ONE + b, PREPARE); end;
  end;

  ruleset a: acceptor do
    rule "deliver round one" get(a, ONE + b) > 1 ==>
    var m: field;
    begin
      m := get(a, ONE + b);
      if m = PREPARE & b > get(a, PROMISED) then
        assign(a, PROMISED, b);
        assign(a, ONE + b, PROMISE + get(a, VOTED));
      elsif m >= PROMISE & phase[b] = PREPARING then
        if m - PROMISE > best[b] then
          best[b] := m - PROMISE;
          value[b] := value[m - PROMISE];
        end;
        assign(a, ONE + b, COUNTED);
        if majority(ONE + b, COUNTED) then
          if value[b] = 0 then value[b] := b; end;
          phase[b] := DONE;
          best[b] := 0;
          for x: acceptor do
            if get(x, ONE + b) = COUNTED then assign(x, ONE + b, 0); end;
            assign(x, TWO + b, ACCEPT);
          end;
        end;
      else
        assign(a, ONE + b, 0);
      end;
    end;

    rule "deliver round two" get(a, TWO + b) > 1 ==>
    begin
      if get(a, TWO + b) = ACCEPTED then
        assign(a, TWO + b, LEARNED);
      elsif b >= get(a, PROMISED) then
        assign(a, PROMISED, b);
        assign(a, VOTED, b);
        assign(a, TWO + b, ACCEPTED);
      else
        assign(a, TWO + b, 0);
      end;
    end;

    rule "lose round one" lost < L & get(a, ONE + b) > 1 ==>
    begin assign(a, ONE + b, 0); lost := lost + 1; end;

    rule "lose round two" lost < L & get(a, TWO + b) > 1 ==>
    begin assign(a, TWO + b, 0); lost := lost + 1; end;
  end;
end;

function agreement(): boolean;
var chosen: 0..P;
begin
  chosen := 0;
  for b: ballot do
    if phase[b] = DONE & value[b] != chosen & majority(TWO + b, LEARNED) then
      if chosen != 0 then return false; end;
      chosen := value[b];
    end;
  end;
  return true;
end;

invariant "agreement" agreement();
