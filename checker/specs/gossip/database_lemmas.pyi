from specs.gossip.database_lemmas import *
