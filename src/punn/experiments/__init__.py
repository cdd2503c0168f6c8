"""Many runs and their statistics: comparisons of trainers, and the two papers' experiments."""
