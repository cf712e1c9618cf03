select instance, ts as start, ts as end from _events where seq = $seq
