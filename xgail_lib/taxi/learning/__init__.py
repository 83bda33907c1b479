"""From a city's counts to a policy, and how well it fits."""
