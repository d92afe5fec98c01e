import json

import epimine
from epimine.cli.app import run


def test_inspect_reports_what_was_read(save):
    rows = ["0,A,x", "0,A,x", "0,B,x", *(f"{time},A,x" for time in range(3, 60, 3)), "0,C,y"]
    frame = epimine.inspect(save("\n".join(["time,alarm,site", *rows])), by="site")
    found = {(topic, item): value for topic, item, value in frame.rows()}
    assert [found["input", role] for role in ("time", "event", "by")] == ["time", "alarm", "site"]
    assert [found["log", item] for item in ("rows", "events", "types", "groups", "span")] == [
        "23",
        "22",
        "3",
        "2",
        "57",
    ]
    assert [found["log", item].split()[0] for item in ("ties", "duplicates", "chatter")] == ["9.1%", "4.3%", "86.4%"]
    assert found["type", "A"] == "20 (90.9%)"
    assert frame.filter(topic="window")["item"].to_list() == ["5", "20", "50"]
    assert found["window", "5"].startswith("holds 2.0 events")


def test_the_command(save, capsys):
    path = str(save('time,event\n2024-03-01 10:00,"\x1b[31mA"\n2024-03-01 10:07,B\n'))
    assert run(["inspect", path]) == 0
    out, err = capsys.readouterr()
    assert "10m" in out.partition("Windows worth trying")[2]
    assert "\x1b" not in out
    assert "Chose --time 'time' --event 'event'" in err
    assert run(["inspect", path, "--format", "json", "--where", "event=C"]) == 0
    assert {"topic": "log", "item": "events", "value": "0"} in json.loads(capsys.readouterr().out)
