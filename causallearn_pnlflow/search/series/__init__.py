"""Graphs of time series: the call, the context that columns may follow, and its seasons."""
