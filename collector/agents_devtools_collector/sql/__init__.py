"""The SQL library: every view, rule, query and macro, one file each."""
