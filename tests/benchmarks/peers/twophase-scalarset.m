-- Two-phase commit with the managers as a scalarset. The benchmark puts the constant N in front
-- of this file. All that the state says about a manager is in one number, so Rumur's heuristic
-- sort is quick and finds one state for each class. Commit or Abort is in the network exactly
-- when `tm` says so. Steps that would change nothing are guarded out.

const
  -- A manager's number starts with how far its Prepared has come.
  WORKING: 0; SENT: 1; KNOWN: 2;
  -- One of these is added when the manager decides.
  COMMITTED: 3; ABORTED: 6;
type manager: scalarset(N);
var
  tm: enum { INIT, COMMIT, ABORT };
  rm: array [manager] of 0..ABORTED + KNOWN;

startstate begin tm := INIT; clear rm; end;

ruleset r: manager do
  rule "prepare" rm[r] = WORKING ==> begin rm[r] := SENT; end;

  rule "abort, alone or when told" rm[r] = WORKING | (tm = ABORT & rm[r] < ABORTED) ==>
  begin rm[r] := ABORTED + rm[r] % 3; end;

  rule "receive Prepared" tm = INIT & rm[r] % 3 = SENT ==>
  begin rm[r] := rm[r] + KNOWN - SENT; end;

  rule "receive Commit" tm = COMMIT & rm[r] - rm[r] % 3 != COMMITTED ==>
  begin rm[r] := COMMITTED + rm[r] % 3; end;
end;

rule "coordinator commits" tm = INIT & forall r: manager do rm[r] % 3 = KNOWN end ==>
begin tm := COMMIT; end;

rule "coordinator aborts" tm = INIT ==> begin tm := ABORT; end;

invariant "consistent"
  forall r: manager do rm[r] - rm[r] % 3 != COMMITTED end
  | forall r: manager do rm[r] < ABORTED end;
