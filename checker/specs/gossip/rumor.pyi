from specs.gossip.rumor import *
