from ai_rocm.locks.model import Package
from ai_rocm.store.urgency import urgency


def test_conda_goes_first_then_small_wheels_then_bulky_ones_with_amds_unknown_sizes_ahead():
    def package(manager, source, size):
        return Package(manager=manager, name="a", version="1", filename="a", source=source, size=size)

    ordered = [
        package("conda", "conda", 90_000_000),
        package("conda", "conda", 10),
        package("pip", "pypi", 5_000_000),
        package("pip", "pypi", None),
        package("pip", "amd", None),
        package("pip", "amd", 900_000_000),
        package("pip", "pypi", 30_000_000),
    ]
    assert sorted(ordered[3:] + ordered[:3], key=urgency, reverse=True) == ordered
