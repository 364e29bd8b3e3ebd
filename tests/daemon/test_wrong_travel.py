def test_a_wrong_travel_stops_the_line_and_voids_its_verdicts(line):
    path = line.config.source.path
    path.write_text(path.read_text().replace('travel = "down"', 'travel = "up"'))
    with line.daemon("--start"):
        status = line.status(lambda status: status["state"] == "faulted" and not status["moving"])
    assert status["fault"]["code"] == "wrong-travel" and status["counts"]["lost"] > 0
    assert line.safe
