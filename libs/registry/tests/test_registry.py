import multiprocessing
import os

import pytest

from waypost_registry.loaded import LoadedModels
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import KEPT_VERSIONS, Registry
from waypost_runtime.errors import ServiceError


@pytest.fixture
def registry(home):
    return Registry(home)


@pytest.fixture
def models(registry):
    return LoadedModels(registry, "toy", 1, lambda folder, manifest: (folder / "weights").read_text())


def publish(registry, weights, family="toy", promote=True, **facts):
    facts = ModelFacts(**{"name": "plain", "format_version": 1} | facts)
    return registry.publish(family, facts, lambda folder: (folder / "weights").write_text(weights), promote).version


def test_a_server_follows_promotions_and_rollbacks(registry, models):
    assert models.get() is None
    first = publish(registry, "first")
    assert models.get() == "first"
    second = publish(registry, "second", promote=False, name="fancy")
    assert (models.get(), models.get(second), models.get("fancy")) == ("first", "second", "second")
    registry.promote(second)
    assert models.get() == "second"
    assert (registry.rollback("toy"), models.get()) == (first, "first")
    with pytest.raises(ServiceError, match="no other"):
        registry.rollback("toy")


@pytest.mark.parametrize("model", ["toy-9", "../toy-1", "other-1", "*"])
def test_an_unknown_model_is_not_found(registry, models, model):
    publish(registry, "first")
    publish(registry, "first", family="other")
    with pytest.raises(ServiceError, match="there is no toy model"):
        models.get(model)


def test_a_damaged_or_newer_model_is_refused_and_the_old_one_keeps_serving(registry, models):
    publish(registry, "good")
    assert models.get() == "good"
    damaged = publish(registry, "whole")
    (registry.folder(damaged) / "weights").write_text("who")
    assert models.get() == "good"
    with pytest.raises(ServiceError, match="damaged"):
        registry.promote(damaged)
    with pytest.raises(ServiceError, match="newer Waypost"):
        models.get(publish(registry, "future", format_version=2))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_killed_publisher_leaves_things_as_they_were(registry, models, home):
    publish(registry, "first")

    def die_halfway(folder):
        (folder / "weights").write_text("hal")
        os._exit(1)

    arguments = ("toy", ModelFacts(name="plain", format_version=1), die_halfway)
    publisher = multiprocessing.get_context("fork").Process(target=registry.publish, args=arguments)
    publisher.start()
    publisher.join()
    assert (models.get(), len(registry.manifests())) == ("first", 1)
    assert publish(registry, "second") == "toy-2"
    assert not list(home.glob("models/.draft*"))


def test_old_versions_go_unless_another_model_builds_on_them(registry):
    needed = publish(registry, "needed")
    publish(registry, "on top", family="other", builds_on=[needed])
    recent = [publish(registry, "filler") for _ in range(KEPT_VERSIONS + 2)][2:]
    assert [manifest.version for manifest in registry.manifests("toy")] == [needed, *recent]
