from specs.replication.last_writer_wins import *
