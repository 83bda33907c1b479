import json

from xgail_lib.taxi.world.grid import Grid
from xgail_lib.taxi.world.roads import cells_on_roads, read_roads


def test_a_feature_with_no_geometry_is_passed_over(tmp_path):
    road = {"type": "LineString", "coordinates": [[0.2, 0.5], [1.8, 0.5]]}
    features = [{"type": "Feature", "geometry": geometry} for geometry in (None, road)]
    path = tmp_path / "roads.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert cells_on_roads(read_roads(path), Grid(0, 0, 1, 2, 2)).tolist() == [False, False, True, True]
