"""One module for each HTTP library. No other module knows that library's internals.

`install` adds the patches that watch calls, and they never raise into the program. `reroute` adds
those of a replay, which raise rather than let a call out. They lie beneath the watching patches, so
a call is recorded as the program made it. The relay is passed in, so that only a replay imports it.
"""
