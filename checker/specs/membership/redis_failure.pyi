from specs.membership.redis_failure import *
