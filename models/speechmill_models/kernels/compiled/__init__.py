"""The CPU's inner loops. Numba compiles them for the processor at hand and caches the result.

Every row is worked on by itself and in one order, so no result depends on the rest of the batch.
"""
