from specs.membership.cassandra_gossip import *
