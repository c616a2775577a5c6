from helm_adopt.cli import console


def test_a_log_gets_one_line_for_a_long_wait_and_none_for_a_short_one(monkeypatch, capsys):
    log = console.Console({})
    for second, activity in ((0, "a"), (1, "b"), (2, "b"), (6, "a"), (7, "a"), (60, "a")):
        monkeypatch.setattr(console.time, "monotonic", lambda second=second: second)
        log.progress(f"waiting for pod/{activity} to stop", 0, 0)

    assert capsys.readouterr().err == "Still waiting for pod/a to stop ...\n"
