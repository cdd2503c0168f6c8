"""What was learned. It predicts, has intervals and is saved."""
