"""The studies behind the performance page. A ratio is the peer's time over ours."""
