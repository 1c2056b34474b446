"""First derivatives and matrix functions of small matrices, in one launch each."""
