import random
import tempfile

from pytest_agentproof.git import cache, retention
from pytest_agentproof.runtime import pruning


def test_the_temporary_folder_stands_in_for_a_cache_folder_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.delenv("AGENTPROOF_CACHE_DIR", raising=False)
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path / "file" / "agentproof")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert cache.common_folder().parents[1] == tmp_path.resolve()


def test_old_versions_of_a_changing_file_are_dropped(workspace, sides, monkeypatch):
    monkeypatch.setattr(retention, "SPARE_BYTES", 150_000)
    workspace.commit()
    repository, trees = sides.repository, []
    for version in range(8):
        workspace.write({"dump.bin": random.Random(version).randbytes(100_000)})
        trees.append(repository.working_tree())
    kept = [file for file in repository.objects.glob("??/*") if file.stat().st_size > 100_000]
    assert len(kept) == retention.RECENT_TREES + 1
    assert len(repository.read(f"{tree}:dump.bin" for tree in trees[-3:])) == 3


def test_copies_are_never_below_a_hidden_folder(workspace, sides, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", str(workspace.outside / ".cache"))
    monkeypatch.setattr(cache, "visible_root", lambda: workspace.outside / "visible")
    workspace.commit()
    with sides.before() as side:
        assert side.top.is_relative_to(workspace.outside / "visible")
    assert pruning.clear(sides.repository.cache)
    assert not side.top.exists()
