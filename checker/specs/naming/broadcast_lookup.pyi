from specs.naming.broadcast_lookup import *
