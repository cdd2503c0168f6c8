"""From fitted values to a law: its noise, its intervals and the digits that it is printed with."""
