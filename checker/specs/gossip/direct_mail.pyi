from specs.gossip.direct_mail import *
