"""NVIDIA's Parakeet TDT: a conformer, and a transducer that also says how long tokens last."""
