import json

import logitserve


def test_an_empty_store_is_an_empty_list(cli):
    assert json.loads(cli("models", "--json").stdout) == []
    assert "no models" in cli("models").stdout


def test_each_version_is_listed_with_its_state(cli, iris_model, tmp_path):
    store = tmp_path / "model_store"
    for promote in (True, True, False):
        logitserve.publish(iris_model, "iris", store, promote=promote)
    (store / "iris" / "1" / "manifest.json").write_text("")
    (store / "not-a-model").mkdir()

    _, *lines = cli("models").stdout.splitlines()
    assert [line.split()[2] for line in lines] == ["damaged", "live", "stored"]
    [listed] = json.loads(cli("models", "--json").stdout)
    assert (listed["name"], listed["current"]) == ("iris", 2)
    assert listed["versions"][1]["accuracy"] == iris_model.quality.accuracy
