"""Peers with old pins or other licences. These modules run only in the peers' environment."""
