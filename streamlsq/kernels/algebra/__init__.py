"""The mathematics: factors, tallies, rank, solutions and their error bars."""
