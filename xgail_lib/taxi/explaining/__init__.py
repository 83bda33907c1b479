"""From a policy to maps, findings and sentences."""
