import signal

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis would also draw the constants of whichever modules happen to be imported.
providers._get_local_constants = providers.Constants

# A suite that is started in the background, or under nohup, ignores these, and so would the
# commands that the tests send them to.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def yarn(tmp_path_factory):
    """HDFS and YARN, started once for all the tests that need them."""
    from minicluster import minicluster

    with minicluster(tmp_path_factory.mktemp("yarn")) as cluster:
        yield cluster
