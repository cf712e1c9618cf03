select max(ts) as ts from _events
