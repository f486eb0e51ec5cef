from specs.gossip.anti_entropy import *
