from specs.consensus.two_phase_commit import *
