"""One user, whose first install is shared by the tests in the group "windows user"."""

import pytest

from support.windows_user import WindowsUser
from support.wine import Wine
from support.wine_adapters import INTEGRATED, REMOVED, RX_7900_XTX, plug_in


@pytest.fixture(scope="session")
def user(tmp_path_factory):
    with Wine(tmp_path_factory.mktemp("windows")) as wine:
        plug_in(wine, INTEGRATED, REMOVED, RX_7900_XTX)
        yield WindowsUser(wine, "ann")


@pytest.fixture(scope="session")
def first_run(user):
    return user.bootstrap("--backend cpu").ok()
