import pytest

from helm_adopt.helm.deploy_command import DeployCommand, split_deploy_flags
from helm_adopt.helm.flags import may_hold_secret


def parse(line, verb="upgrade"):
    flags, rest = split_deploy_flags(
        verb, line.split(), {"--allow": True, "--yes": False}, lambda name: name == "--new"
    )
    return DeployCommand(verb, ("app", "chart"), flags), rest


def test_helms_flags_keep_their_order_and_values():
    command, rest = parse("app -if a.yaml --new x --newer chart --allow a,b -ojson --set --yes -l k=v --dry-run -y")

    assert command.flags.words == [
        *("--install", "--values=a.yaml", "--new=x", "--newer", "--output=json", "--set=--yes", "--labels=k=v"),
        "--dry-run",
    ]
    assert rest == ["--allow=a,b", "app", "chart", "-y"]


@pytest.mark.parametrize(
    ("line", "without"),
    [
        ("--atomic --wait=false", "--wait"),
        ("--rollback-on-failure --wait=hookOnly", "--wait"),
        ("--wait=legacy --atomic --timeout 1m", "--timeout=1m --wait=legacy"),
        ("--atomic=false", "--atomic=false"),
    ],
)
def test_the_atomic_flag_becomes_the_wait_that_it_implies(line, without):
    assert parse(line)[0].without_atomic().flags.words == without.split()


def test_the_clean_up_inherits_what_helms_own_would():
    command, _ = parse("--atomic --timeout 1m --no-hooks --force-conflicts --set a=b")

    assert command.clean_up(None, installs=True, helm_version=(3, 19, 0)) == [
        "uninstall",
        "app",
        "--timeout=1m",
        "--no-hooks",
    ]
    assert command.clean_up(None, installs=False, helm_version=(4, 2, 0)) == []
    assert command.clean_up(3, installs=False, helm_version=(4, 2, 0)) == [
        *("rollback", "app", "3", "--history-max=0", "--wait", "--timeout=1m", "--no-hooks", "--force-conflicts")
    ]


@pytest.mark.parametrize("line", ["--set a=b", "--set-json=a=1", "--password p", "https://user:pass@example.com/c.tgz"])
def test_a_command_that_may_hold_a_secret_is_recognised(line):
    assert may_hold_secret(line.split())
    assert not may_hold_secret(["app", "./chart", "-f", "values.yaml"])
