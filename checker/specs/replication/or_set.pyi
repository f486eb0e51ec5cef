from specs.replication.or_set import *
