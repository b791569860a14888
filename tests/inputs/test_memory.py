import pytest

from jaxtree.inputs import memory

VERSIONS = {
    2: ("0::/job/step", "job", "memory.max", "memory.current", "inactive_file", "max"),
    1: (
        "4:memory:/job/step\n3:cpu:/",
        "memory/job",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
        2**63 - 4096,
    ),
}


@pytest.mark.parametrize("version", VERSIONS)
def test_free_memory_is_that_of_the_tightest_group_less_its_cache(tmp_path, monkeypatch, version):
    own, job, limit, use, cache, unlimited = VERSIONS[version]
    (tmp_path / "own").write_text(own + "\n")
    for folder, most in ((tmp_path / job, 9_000_000), (tmp_path / job / "step", unlimited)):
        folder.mkdir(parents=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / use).write_text("5000000\n")
        (folder / "memory.stat").write_text(f"anon 7\n{cache} 1000000\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    assert memory.free_bytes() == 5_000_000
    with pytest.raises(MemoryError, match="6,000,000 bytes"):
        memory.require_memory(6_000_000, "This", "Do less.")
