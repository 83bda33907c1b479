"""The explainers on models that have nothing to do with taxis, beside their peers."""
