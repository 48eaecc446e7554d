import pytest

from tests.support.engines import make_engines


@pytest.fixture(scope="session")
def engines(tmp_path_factory):
    return make_engines(tmp_path_factory.mktemp("engines"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    return tmp_path / "cache/resolver/engines"
