"""What happens before a command's first request."""

import pytest

from tests.support.logins import Logins


@pytest.mark.parametrize(("line", "wrong"), [("Bad_Name cm/x", "Bad_Name"), ("app cm/", "cm")])
def test_wrong_usage_starts_no_login_program(site, line, wrong):
    with Logins(site) as logins:
        user = logins.program(logins.token("admin"), first=f"touch {site.folder}/ran")
        env = {"KUBECONFIG": logins.write("config", logins.config(user))}

    assert f'"{wrong}"' in site.adopt(*line.split(), env=env, expect=1).stderr
    assert not (site.folder / "ran").exists()

    site.adopt("scan", env=env)
    assert (site.folder / "ran").exists()
