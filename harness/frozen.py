"""Importing this exempts all that exists from garbage collection.

A forked process would otherwise scan, and so copy, every object of the large libraries.
"""

import gc

gc.freeze()
