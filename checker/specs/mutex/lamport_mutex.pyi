from specs.mutex.lamport_mutex import *
