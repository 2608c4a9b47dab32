import atexit

from mlam.storage import aot_cache


def test_cache_is_scheduled_until_it_exists_and_follows_the_jars(tmp_path, monkeypatch):
    java, jar, scheduled_paths = tmp_path / "java", tmp_path / "delta.jar", []
    for path in java, jar:
        path.touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(atexit, "register", lambda function, path: scheduled_paths.append(path))
    for value in "0", "1":
        monkeypatch.setenv(aot_cache.BUILD_VARIABLE, value)
        assert aot_cache.get_aot_options(java, [jar]) == ""
    (cache,) = scheduled_paths
    cache.parent.mkdir()
    cache.touch()
    assert aot_cache.get_aot_options(java, [jar]) == f'"-XX:AOTCache={cache}"'
    assert aot_cache.get_aot_options(java, []) == ""
