import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.external
DEPLOY = Path(__file__).parents[2] / "deploy"


def output(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_kustomize_base_builds_into_valid_manifests(tmp_path):
    built = tmp_path / "built.yaml"
    built.write_text(output("kustomize", "build", DEPLOY / "kubernetes"))
    assert output("kubernetes-validate", "--strict", built).count("passed") == 4

    resources = {each["kind"]: each["spec"] for each in yaml.safe_load_all(built.read_text())}
    pod = resources["Deployment"]["template"]
    assert resources["Service"]["selector"] == pod["metadata"]["labels"]
    assert resources["PodDisruptionBudget"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert pod["spec"]["enableServiceLinks"] is False
    assert pod["spec"]["containers"][0]["image"] == f"logitserve:{version('logitserve')}"


def test_the_s3_overlay_names_the_store_and_gives_room_for_its_copy(tmp_path):
    built = tmp_path / "built.yaml"
    built.write_text(output("kustomize", "build", DEPLOY / "kubernetes-s3"))
    assert output("kubernetes-validate", "--strict", built).count("passed") == 5

    resources = {each["kind"]: each for each in yaml.safe_load_all(built.read_text())}
    (container,) = resources["Deployment"]["spec"]["template"]["spec"]["containers"]
    settings = resources["ConfigMap"]
    assert container["envFrom"][0]["configMapRef"]["name"] == settings["metadata"]["name"]
    assert settings["data"]["LOGITSERVE_STORE"].startswith("s3://")
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/tmp"]


def test_the_compose_file_is_valid_and_publishes_on_loopback_only():
    resolved = yaml.safe_load(output("docker-compose", "-f", DEPLOY / "compose.yaml", "config"))
    service = resolved["services"]["logitserve"]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
    assert Path(service["build"]["context"], "Dockerfile").is_file()


def test_each_alert_fires_for_its_fault_and_only_then():
    rules, cases = DEPLOY / "prometheus" / "alerts.yaml", DEPLOY / "prometheus" / "alerts.test.yaml"
    output("promtool", "check", "rules", rules)
    output("promtool", "test", "rules", cases)
    alerts = re.findall(r"alert: (\w+)", rules.read_text())
    assert set(alerts) == set(re.findall(r'alertname="(\w+)"', cases.read_text()))
