import pytest

import epimine


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file and gives its path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def events(save):
    """Reads text or bytes as a file, and gives (time, type) or (time, type, group) in the order of the rows."""

    def events(content, name="log.csv", **options):
        source = save(content, name) if isinstance(content, str | bytes) else content
        frame = epimine.read(source, **{"ties": "row-order"} | options).to_frame().sort("row", maintain_order=True)
        return [(str(time), *(name for name in names if name is not None)) for time, *names, _ in frame.rows()]

    return events
