"""Builds the real Dockerfile with buildah, on a local stand-in for its base image."""

import json
import ssl
import subprocess
import uuid
from contextlib import contextmanager

import pytest

import logitserve
from tests.checkout import copy_checkout
from tests.commands import free_port, serving_command
from tests.texts import requests, write_encoder

pytestmark = pytest.mark.external

NO_ENGINE = ("--isolation", "chroot", "--network", "host")
BASE_PACKAGES = "python3,python3-venv,python-is-python3,ca-certificates,passwd,libstdc++6"


def buildah(*arguments, **options):
    command = ["buildah", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout.strip()


@contextmanager
def built(context, dockerfile, *options):
    name = f"localhost/logitserve-{uuid.uuid4()}"
    options += ("--pull-never", "--format=docker", "--file=-", f"--tag={name}")
    buildah("build", *NO_ENGINE, *options, context, input=dockerfile)
    try:
        yield name
    finally:
        buildah("rmi", "--force", name)


@contextmanager
def container_of(image):
    """Gives a function from a command to the command line that runs it in the container."""
    container = buildah("from", "--pull-never", image)

    def run(command, *options):
        return ["buildah", "run", *NO_ENGINE, *options, container, "--", *command]

    try:
        yield run
    finally:
        buildah("rm", container)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    archive = tmp_path_factory.mktemp("base") / "base.tar"
    trusted, inside = ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt"
    options = [f"--include={BASE_PACKAGES}", f"--customize-hook=upload {trusted} {inside}"]
    subprocess.run(["mmdebstrap", "--variant=essential", *options, "trixie", archive], check=True)
    name, container = f"localhost/logitserve-base-{uuid.uuid4()}", buildah("from", "scratch")
    buildah("add", container, archive, "/")
    buildah("config", "--env=PATH=/usr/sbin:/usr/bin", f"--env=PIP_CERT={inside}", container)
    buildah("commit", "--rm", container, name)
    archive.unlink()
    yield name
    buildah("rmi", "--force", name)


@pytest.fixture(scope="module")
def context(tmp_path_factory, iris_model):
    """A checkout in which a user has left data and another model."""
    folder = copy_checkout(tmp_path_factory.mktemp("context"))
    (folder / "customers.csv").write_text("private")
    logitserve.publish(iris_model, "penguins", folder / "model_store")
    return folder


@pytest.fixture(scope="module")
def image(base, context):
    dockerfile = (context / "Dockerfile").read_text()
    with built(context, dockerfile, f"--build-arg=BASE_IMAGE={base}") as name:
        yield name


@pytest.fixture(scope="module")
def config(image):
    return json.loads(buildah("inspect", "--type=image", image))["Docker"]["config"]


@pytest.fixture(scope="module")
def run(image):
    with container_of(image) as run:
        yield run


def listen_on(port):
    # The container shares this machine's network, so it must not bind every address.
    return "--env=LOGITSERVE_HOST=127.0.0.1", f"--env=PORT={port}"


def test_the_image_serves_iris_and_its_health_check_tells_up_from_down(run, config):
    port = free_port()
    kind, *health_check = config["Healthcheck"]["Test"]
    check = run(health_check, *listen_on(port))
    assert kind == "CMD"
    assert subprocess.run(check, capture_output=True).returncode == 1
    with serving_command(
        run(config["Entrypoint"] + config["Cmd"], *listen_on(port)), port
    ) as client:
        reply = client.post("/predict", json={"instances": [[5.1, 3.5, 1.4, 0.2]]})
        assert reply.json()["predictions"] == ["setosa"]
        for path in ("/docs", "/openapi.json", "/metrics", "/"):
            assert client.get(path, headers={"Accept": "text/html"}).status_code == 200
        assert subprocess.run(check).returncode == 0
    assert "LOGITSERVE_HOST=0.0.0.0" in config["Env"]


def test_a_mounted_store_is_served_instead(run, config, iris_model, tmp_path):
    logitserve.publish(iris_model, "mine", tmp_path / "store")
    port, mount = free_port(), f"--volume={tmp_path / 'store'}:/model_store:ro"
    command = run(config["Entrypoint"] + config["Cmd"], mount, *listen_on(port))
    with serving_command(command, port) as client:
        assert client.get("/health").json()["model"] == "mine"


def test_the_documented_recipe_bakes_a_model_in(image, config, context):
    guide = (context / "docs" / "deployment.md").read_text()
    recipe = guide.partition("<<'END'\n")[2].partition("END\n")[0]
    recipe = recipe.replace("FROM logitserve", f"FROM {image}")
    with built(context / "model_store" / "penguins", recipe) as baked, container_of(baked) as run:
        port = free_port()
        command = run(config["Entrypoint"] + config["Cmd"], *listen_on(port))
        with serving_command(command, port) as client:
            assert client.get("/health").json()["model"] == "penguins"


def test_an_image_with_the_extra_serves_an_encoder_from_its_store(base, context, config, tmp_path):
    model = logitserve.fit(*requests(120), encoder=write_encoder(tmp_path / "encoder"))
    logitserve.publish(model, "desk", tmp_path / "store")
    port, mount = free_port(), f"--volume={tmp_path / 'store'}:/model_store:ro"
    options = f"--build-arg=BASE_IMAGE={base}", "--build-arg=EXTRAS=cloud,encoders"
    dockerfile = (context / "Dockerfile").read_text()
    with built(context, dockerfile, *options) as image, container_of(image) as run:
        command = run(config["Entrypoint"] + config["Cmd"], mount, *listen_on(port))
        with serving_command(command, port) as client:
            reply = client.post("/predict", json={"instances": ["jet"]})
            assert reply.json()["predictions"] == ["travel"]


def test_it_runs_as_a_plain_user_with_no_training_library(run):
    assert subprocess.check_output(run(["id", "-u"]), text=True) == "10001\n"
    script = "import pkgutil; print(*(module.name for module in pkgutil.iter_modules()))"
    modules = set(subprocess.check_output(run(["python", "-c", script]), text=True).split())
    assert "logitserve" in modules
    assert not modules & {"scipy", "pyarrow", "pandas", "sklearn", "python_calamine", "dask"}


def test_users_data_and_other_models_never_reach_the_build(base, context):
    with built(context, f"FROM {base}\nCOPY . /context\n") as name, container_of(name) as run:
        listing = subprocess.check_output(run(["find", "/context"]), text=True)
    assert "/context/model_store/iris/CURRENT" in listing
    assert "penguins" not in listing
    assert "customers" not in listing
