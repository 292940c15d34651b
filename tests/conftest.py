import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def config_folder(tmp_path, monkeypatch):
    """An empty one, so that the developer's own scenarios and themes play no part."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("NO_COLOR", "PMUTOP_DEBUG", "PMUTOP_CATALOG"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "config" / "pmutop"
