from specs.clocks.truetime import *
