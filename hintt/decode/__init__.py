"""Search, loop recovery and the ways of covering a long recording."""
