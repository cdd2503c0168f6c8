"""What every trainer works with: the objective, losses and noise, runs, and the one loop."""
