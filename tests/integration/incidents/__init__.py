"""Real software, the ways in which it is broken, and the scripts that mend it with the tools alone."""
