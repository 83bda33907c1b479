"""What the other stages speak of: the grid, states, map channels, a prepared city and a simulated one."""
