"""Which kernels serve a problem: the rules, and the measured numbers that they take."""
