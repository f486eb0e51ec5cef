from specs.mutex.ring_election import *
