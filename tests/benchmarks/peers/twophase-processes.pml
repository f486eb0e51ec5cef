/* Two-phase commit, laid out for partial-order reduction. Needs -DN (1..127).
 * Each manager is a process that hears the decision on a channel with one declared reader, so
 * SPIN can take that step alone. To keep the step local, the assertions count a decision from
 * the moment that it is sent, which implies that the managers are consistent.
 * Deliveries that would change nothing are left out. */

#define INIT 0
#define COMMIT 1
#define ABORT 2
/* These are the news of a manager. It is 0 while there is none. */
#define SENT 1
#define KNOWN 2
#define GAVE_UP 3

chan decision[N] = [1] of { byte };
byte news[N];
byte tm, known;
hidden byte i;

active [N] proctype manager() {
  chan inbox = decision[_pid];
  xr inbox;
  if
  :: news[_pid] = SENT; inbox?_
  :: d_step { tm != ABORT -> news[_pid] = GAVE_UP; assert(tm != COMMIT) }
  :: inbox?_
  fi;
  false
}

active [N] proctype receive_prepared() {
  do
  :: d_step { tm == INIT && news[_pid - N] == SENT -> news[_pid - N] = KNOWN; known++ }
  od
}

inline decide(what) {
  for (i : 0 .. N - 1) {
    if
    :: news[i] == GAVE_UP -> assert(what == ABORT); news[i] = 0
    :: else -> decision[i]!what
    fi
  };
  tm = what
}

active proctype coordinator() {
  if
  :: d_step { known == N -> decide(COMMIT) }
  :: d_step { true -> decide(ABORT) }
  fi;
  false
}
