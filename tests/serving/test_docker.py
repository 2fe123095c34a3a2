import re
from pathlib import Path

import yaml

DOCKER = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def test_only_loopback_ports_are_published():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_database_s_password_must_be_given():
    passwords = [
        value
        for service in SERVICES.values()
        for name, value in service["environment"].items()
        if "PASSWORD" in name and name != "CITYDESK_PASSWORD"  # the service makes that one up
    ]
    assert {value.split("?")[0] for value in passwords} == {"${POSTGRES_PASSWORD:"}


def test_every_file_that_the_image_copies_exists_and_is_not_ignored():
    lines = re.findall(r"(?m)^COPY (.+) \S+$", (DOCKER / "Dockerfile").read_text())
    copied = {name for line in lines for name in line.split()}
    assert copied == set(re.findall(r"!(.+)", (DOCKER / "Dockerfile.dockerignore").read_text()))
    assert [name for name in copied if not (DOCKER.parent / name).exists()] == []


def test_only_torch_itself_is_asked_of_its_index():
    texts = (file.read_text() for file in (DOCKER / "Dockerfile", DOCKER.parent / "Makefile"))
    installs = [line for text in texts for line in text.splitlines() if "--index-url" in line]
    assert ["--no-deps" in line for line in installs] == [True] * 3
