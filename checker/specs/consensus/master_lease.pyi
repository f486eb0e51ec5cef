from specs.consensus.master_lease import *
