"""Registering filesystem plugins, and what the library asks of them."""

import pytest

from python_tests.binding import PREFIX, Model, call, tf
from python_tests.failures import code_of, failure
from python_tests.files import calls, plugins
from python_tests.files.calls import read, stat, write
from python_tests.files.example import check_example
from python_tests.files.plugins import Variant

REGION = "ops->read_only_memory_region_ops = NEW(TF_ReadOnlyMemoryRegionOps)"
MAPS = "paths->new_read_only_memory_region_from_file = (void *)abort"
NOTED = "writing->flush = noted_flush; writing->cleanup = noted_cleanup"


@pytest.mark.parametrize(
    ("change", "code", "phrase"),
    [
        ("ops->filesystem_ops_abi = 1", "FAILED_PRECONDITION", "ABI number 1"),
        ("ops->random_access_file_ops_abi = 2", "FAILED_PRECONDITION", "ABI number 2"),
        ("ops->writable_file_ops_abi = -1", "FAILED_PRECONDITION", "ABI number -1"),
        (f"{REGION}; ops->read_only_memory_region_ops_abi = 3", "FAILED_PRECONDITION", "number 3"),
        ("paths->init = NULL", "FAILED_PRECONDITION", "init"),
        ("paths->cleanup = NULL", "FAILED_PRECONDITION", "cleanup"),
        ("ops->filesystem_ops_size = 15", "FAILED_PRECONDITION", "cleanup"),
        ("ops->filesystem_ops = NULL", "FAILED_PRECONDITION", "filesystem_ops"),
        ("reading->cleanup = NULL", "FAILED_PRECONDITION", "random_access_file_ops"),
        ("ops->random_access_file_ops = NULL", "FAILED_PRECONDITION", "random_access_file_ops"),
        ("ops->writable_file_ops = NULL", "FAILED_PRECONDITION", "writable_file_ops"),
        (REGION, "FAILED_PRECONDITION", "read_only_memory_region_ops"),
        (MAPS, "FAILED_PRECONDITION", "read_only_memory_region_ops"),
        ("info->plugin_memory_allocate = NULL", "FAILED_PRECONDITION", "plugin_memory_allocate"),
        ("info->plugin_memory_free = NULL", "FAILED_PRECONDITION", "plugin_memory_free"),
        ("info->ops = NULL", "INVALID_ARGUMENT", "array of schemes"),
        ("ops->scheme = NULL", "INVALID_ARGUMENT", "scheme"),
        ("ops->scheme[0] = '/'", "INVALID_ARGUMENT", "only letters"),
        ("paths->init = failed_start", "UNAVAILABLE", "the server is down"),
    ],
)
def test_a_refused_plugin_registers_nothing(change, code, phrase, tmp_path):
    write(f"{plugins.example()}{tmp_path}/a", b"kept")
    plugin = Variant(change)
    found, message = failure(plugin.register)
    assert found == code and phrase in message[:100]
    assert code_of(stat, plugin.uri(tmp_path)) == "UNIMPLEMENTED"
    assert read(f"{plugins.example()}{tmp_path}/a") == b"kept"


@pytest.mark.parametrize("scheme", ["demo", "", "file", "ram"])
def test_a_scheme_that_is_taken_stays_as_it_was(scheme, tmp_path):
    plugins.example()
    plugin, path = Variant(scheme=scheme), f"{scheme}://{tmp_path}/a".removeprefix("://")
    assert code_of(plugin.register) == "ALREADY_EXISTS"
    write(path, b"kept")
    assert read(path) == b"kept"
    assert plugin.count("starts") == plugin.count("reads") == 0


def test_a_bad_scheme_does_not_stop_the_next_and_all_is_freed(tmp_path):
    plugin = Variant('ops->filesystem_ops_abi = 1; info->num_schemes = 2; offer(ops + 1, "second")')
    assert code_of(plugin.register) == "FAILED_PRECONDITION"
    # The array, and for each scheme its name and three tables.
    assert plugin.count("frees") == 9
    assert stat(f"second://{tmp_path}").is_directory


def test_another_api_number_is_accepted_but_not_a_second_time(tmp_path):
    plugin = Variant("ops->filesystem_ops_api = 7").register()
    assert code_of(plugin.register) == "ALREADY_EXISTS"
    assert stat(plugin.uri(tmp_path)).is_directory and plugin.count("starts") == 1


@pytest.mark.parametrize(("name", "phrase"), [(b"absent.so", "absent"), (b"libm.so.6", "TF_Init")])
def test_what_is_no_plugin_is_not_found(name, phrase):
    code, message = failure(call, tf.TF_RegisterFilesystemPlugin, name)
    assert code == "NOT_FOUND" and phrase in message[:100]


def test_entries_beyond_the_declared_size_are_missing(tmp_path):
    plugin = Variant("ops->filesystem_ops_size = 3 * sizeof(void *)").register()
    for function, entry in [
        (calls.children, "get_children"),
        (calls.make_folder, "create_dir"),
        (calls.remove_file, "delete_file"),
        (calls.remove_folder, "delete_dir"),
        (stat, "stat"),
        (lambda path: write(path, b""), "new_writable_file"),
    ]:
        code, message = failure(function, plugin.uri(tmp_path))
        assert code == "UNIMPLEMENTED" and entry in message[:100]


@pytest.mark.parametrize(
    ("change", "journal"),
    [
        ("writing->sync = writing->close = NULL", "ff" + "f" + "ff" + "x"),
        ("writing->sync = noted_sync; writing->close = noted_close", "fs" + "f" + "fc" + "x"),
    ],
)
def test_a_file_is_synced_flushed_closed_once_and_freed(change, journal, tmp_path):
    plugin = Variant(f"{NOTED}; {change}").register()
    with calls.writing(plugin.uri(tmp_path / "a")) as file:
        call(tf.TF_SyncWritableFile, file)
        call(tf.TF_FlushWritableFile, file)
    assert plugin.journal() == journal


def test_a_failed_upload_leaves_the_earlier_file(tmp_path):
    plugin = Variant("writing->close = failed_close; writing->cleanup = noted_cleanup").register()
    (tmp_path / "a").write_bytes(b"kept")
    assert code_of(calls.replace, plugin.uri(tmp_path / "a"), b"new") == "UNAVAILABLE"
    assert plugin.journal() == "cx"
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"kept"]


def test_a_plugins_own_entries_replace_the_defaults(tmp_path):
    plugin = Variant(
        "paths->rename_file = NULL; paths->copy_file = noted_copy; "
        "paths->flush_caches = noted_flush_caches; paths->get_matching_paths = match; "
        "paths->recursively_create_dir = noted_make_all; paths->delete_recursively = leave_some"
    ).register()
    calls.replace(plugin.uri(tmp_path / "new/a"), b"x")
    assert calls.matching(plugin.uri(tmp_path / "*/a")) == [plugin.uri(tmp_path / "new/a")]
    assert plugin.journal() == "MCFG"
    assert calls.remove_tree(plugin.uri(tmp_path)) == ("PERMISSION_DENIED", 3, 2)


def test_the_default_name_is_the_cleaned_path(tmp_path):
    write(f"{plugins.example()}host{tmp_path}//absent/.././a", b"x")
    assert (tmp_path / "a").read_bytes() == b"x"


@pytest.mark.parametrize(
    ("change", "function", "code"),
    [
        ("reading->read = read_nothing", read, "OUT_OF_RANGE"),
        ("reading->read = read_too_much", read, "INTERNAL"),
        ("reading->read = NULL", read, "UNIMPLEMENTED"),
        ("paths->translate_name = no_name", read, "INTERNAL"),
        ("paths->get_children = no_list", calls.children, "INTERNAL"),
        ("paths->stat = denied_stat", Model().load, "UNAUTHENTICATED"),
        ("", lambda path: read(f"{path}\0b"), "INVALID_ARGUMENT"),
    ],
)
def test_a_plugins_failure_is_a_status(change, function, code, tmp_path):
    (tmp_path / "a").write_bytes(b"contents")
    assert code_of(function, Variant(change).register().uri(tmp_path / "a")) == code


def test_short_reads_are_continued(tmp_path):
    (tmp_path / "a").write_bytes(b"contents")
    plugin = Variant("reading->read = read_a_little").register()
    assert read(plugin.uri(tmp_path / "a")) == b"contents"


def test_the_example_loads_a_model(tmp_path):
    check_example(PREFIX, tmp_path)
