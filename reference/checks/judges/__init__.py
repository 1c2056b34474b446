"""A judge for each stage: its errors, given the stage's own input and output.

A judge returns {measure: error}, the worst of the batch, in units where a sound stage stays below
`ratios.LIMIT`: a `Ratio` in size × eps, and a plain number in eps. A broken invariant, such as an
unsorted spectrum, is an infinite error. Because only the stage's own input counts, a stage that is
handed a wrong problem and solves it passes.

A judge works in `extended` arithmetic, where its arrays live: NumPy's functions hand CuPy arrays on
to CuPy. Only the errors, O(n) numbers, come to the host.
"""
