from specs.consensus.raft import *
