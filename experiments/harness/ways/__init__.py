"""Each public function, each kind of array, and how one is timed through the other."""
