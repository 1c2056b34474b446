"""What an experiment with its own stages needs: checks of their results, and wrappers."""
