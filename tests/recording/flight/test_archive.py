from sorter.recording.flight.archive import make_room, saved_flights


def lay(folder, *names):
    for name in names:
        (folder / name).mkdir()
        (folder / name / "frame").write_bytes(bytes(100))


def test_the_oldest_flights_give_way_and_a_renamed_one_never(tmp_path):
    renamed = "0001-asked.keep", "0002-no-contact-keep", "0003-keep", "2027-corn", "mine"
    lay(tmp_path, "9998-asked", "9999-no-contact", "10000-asked", *renamed)
    assert make_room(tmp_path, "low-air", 100, 300, 10**6) == (tmp_path / "10001-low-air", 100)
    assert [each.number for each in saved_flights(tmp_path)] == [9999, 10000]
    assert all((tmp_path / name).exists() for name in renamed)


def test_they_give_way_on_a_full_disk_only_if_that_helps(tmp_path):
    lay(tmp_path, "0001-asked", "0002-asked")
    make_room(tmp_path, "asked", 150, 10**6, -100)
    assert len(saved_flights(tmp_path)) == 2
    make_room(tmp_path, "asked", 150, 10**6, 60)
    assert [each.number for each in saved_flights(tmp_path)] == [2]
