"""The search for a formula: grow a deep product network, simplify it, and choose its size."""
