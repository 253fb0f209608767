import numpy as np
import pandas as pd
import pytest

import logitserve
from tests.servers import serving

FLOWER_FIELDS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


@pytest.fixture(scope="session")
def models(iris):
    rng = np.random.default_rng(0)
    flowers = pd.DataFrame(iris[0], columns=FLOWER_FIELDS)
    kinds = rng.integers(3, size=300)
    birds = pd.DataFrame(
        {
            "id": [f"bird-{row}" for row in range(300)],
            "mass": np.where(rng.random(300) < 0.1, np.nan, rng.normal(4000 + 500 * kinds, 300)),
            "bill": rng.normal(40 + 3 * kinds, 2),
            "island": np.array(["Dream", "Biscoe", "Torgersen"])[
                (kinds + rng.poisson(0.3, 300)) % 3
            ],
        }
    )
    pixels = rng.integers(0, 200, (300, 12, 12)) + 20 * kinds[:, None, None]
    return {
        "iris": logitserve.fit(flowers, iris[1], C=1.0),
        "ovr": logitserve.fit(flowers, iris[1], C=1.0, method="ovr"),
        "birds": logitserve.fit(birds, np.array(["Adélie", "Chinstrap", "Gentoo"])[kinds], C=1.0),
        "images": logitserve.fit(pixels, kinds * 10, C=1.0),
    }


@pytest.fixture(scope="session")
def models_store(models, tmp_path_factory):
    store = tmp_path_factory.mktemp("served")
    for name, model in models.items():
        logitserve.publish(model, name, store)
    return store


@pytest.fixture(scope="session")
def shared_server(models, models_store):
    with serving(models_store, *models) as server:
        yield server
        assert server.log().count("\n") == 1, server.log()


@pytest.fixture(scope="session")
def client(shared_server):
    return shared_server.client
