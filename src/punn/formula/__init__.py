"""Expressions: built, parsed, differentiated, evaluated and printed. Text is never executed."""
