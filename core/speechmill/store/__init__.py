"""The job store. SQL is the truth, and every change of state is one conditional statement."""
