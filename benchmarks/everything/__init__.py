"""The speed of every action and command, the cost of daily jobs, and the weight of a year."""
