"""Us beside each peer, on the same input, with the answers checked to agree.

speed/   one study for each job; each writes data/results/speed_NAME.json
peers/   the peers' side of those jobs that need an environment of their own
"""
