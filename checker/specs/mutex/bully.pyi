from specs.mutex.bully import *
