"""Rules that judge a rate.

A verdict is a function of the runs in the store, placed at their start times. The state kept here is only a cache
of that function: when a late event changes an earlier run, the watch goes back to before it and counts again.
"""
