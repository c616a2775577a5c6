from helm_adopt.forecast.answers import Attempt
from helm_adopt.helm.patches import Method
from tests.rules.table import OUTAGE, Row, drawing, set_by, table
from tests.support.objects import (
    bound,
    config_map,
    database,
    deployment,
    from_secret,
    hook,
    manifest,
    mounting,
    secret,
    with_container,
)

DB, WEB = database(env=[from_secret("login")]), with_container(deployment("web"), env=[from_secret("login")])
BLOCKS, WARNS, NOTES = (f"{severity} secret-change secret/login" for severity in ("blocker", "warning", "note"))
SPARED = "warning data-spared secret/login"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\n"
draw = drawing()


def login(password, name="login", key="password"):
    return secret(name, {key: password})


def given(values):
    return [login(values.get("auth", {}).get("password", "changeme")), WEB]


def auth(password):
    return {"auth": {"password": password}}


def renamed(password):
    return [login(password, "auth"), database(env=[from_secret("auth")])]


def plain(value, name="PASSWORD", workload="db"):
    return database(workload, env=[{"name": name, "value": value}])


def from_map(value):
    return [
        config_map("env", {"PASSWORD": value}),
        with_container(database(), envFrom=[{"configMapRef": {"name": "env"}}]),
    ]


def reading(*keys):
    return database(env=[from_secret("login", key) | {"name": key.upper()} for key in keys])


DB_BLOCKS, DB_WARNS, DB_NOTES = (each.replace("secret/login", "statefulset/db") for each in (BLOCKS, WARNS, NOTES))
OVERWRITES = "warning setting-lost statefulset/db"  # as for any field in an adoption
OTHER = database(env=[from_secret("other")])


def two_keys(other):
    return secret("login", {"password": "same", "other-password": other})


def salted(_):
    return [login(f"admin:$2a$10${draw()}", key="htpasswd"), DB]


def with_argument(values):
    return [with_container(deployment("web"), args=["-a", values.get("auth", {}).get("password", "x")])]


def from_file(password, key):
    body = manifest("v1", "Secret", "login", stringData={key: password})
    return [body, mounting(database(), "/run/login", "login", secret={"secretName": "login"})]


def postgres(_):
    return [login(draw()), database(image="postgres:16", env=[from_secret("login")])]


FORGOTTEN, DROPPED = (auth("correct-horse"), {"x": 1}), "warning values-dropped"
CLIENT = with_container(deployment("web"), env=[from_secret("login", "other-password")])
ON_NFS = mounting(WEB, nfs={"server": "nas", "path": "/export"})
BOTH_KEYS = Attempt(secret("login", {"old-password": "old", "password": "new"}))
ROWS = {
    "a variable reads a random hook in place of a Secret": Row(
        DB_BLOCKS,
        "at random",
        [login("old"), DB],
        lambda _: [hook(login(draw(), "auth"), "pre-upgrade"), database(env=[from_secret("auth")])],
    ),
    "a Secret becomes a hook with a random password": Row(
        f"{SPARED}; blocker hook-replaces-object secret/login; {BLOCKS}",
        "at random",
        [login("old"), DB],
        lambda _: [hook(login(draw()), "pre-upgrade"), DB],
    ),
    "a variable is drawn anew": Row(
        DB_BLOCKS, "PASSWORD, which the chart generates", [plain("old")], lambda _: [plain(draw())]
    ),
    "a variable is drawn anew, without claims": Row(
        "",
        "",
        [with_container(WEB, env=[{"name": "PASSWORD", "value": "old"}])],
        lambda _: [with_container(WEB, env=[{"name": "PASSWORD", "value": draw()}])],
    ),
    "a variable is given anew": Row(DB_NOTES, "given values", [plain("old")], [plain("new")], values=({}, auth("new"))),
    "a variable is forgotten": Row(
        DB_BLOCKS, "auth.password", [plain("old")], [plain("changeme")], values=(auth("old"), {})
    ),
    "a variable is emptied": Row(DB_BLOCKS, "becomes empty", [plain("old")], [plain("")]),
    "the chart's own variable changes": Row(DB_WARNS, "as the chart asks", [plain("old")], [plain("new")]),
    "an adopted variable differs": Row(
        f"{DB_BLOCKS}; {OVERWRITES}", "the chart has another", chart=[plain("new")], live=[plain("old")]
    ),
    "a switch is called like a password": Row(
        "", "", [plain("yes", "EMPTY_PASSWORD")], [plain("no", "EMPTY_PASSWORD")]
    ),
    "a variable comes from another": Row("", "", [plain("old")], [plain("$(OTHER)")]),
    "forgotten in a ConfigMap": Row(
        DB_BLOCKS, "auth.password", from_map("old"), from_map("changeme"), values=(auth("old"), {})
    ),
    "a variable gives way to a random Secret": Row(
        DB_BLOCKS, "at random", [plain("old")], lambda _: [login(draw()), DB]
    ),
    "a variable moves into a Secret": Row("", "", [plain("old")], [login("old"), DB]),
    "an adoption switches to a random Secret": Row(
        f"{DB_BLOCKS}; {OVERWRITES}", "at random", chart=lambda _: renamed(draw()), live=[login("old"), DB]
    ),
    "an adoption switches to an equal Secret": Row(OVERWRITES, "", chart=renamed("old"), live=[login("old"), DB]),
    "an existing Secret differs": Row(
        DB_BLOCKS,
        "secret/other has another value in data.password",
        [login("old"), DB],
        [login("old"), OTHER],
        [login("new", "other")],
    ),
    "another system's token comes from another Secret": Row(
        "note secret-change statefulset/db",
        "now comes from secret/other",
        [database(env=[from_secret("login") | {"name": "API_TOKEN"}])],
        [database(env=[from_secret("other") | {"name": "API_TOKEN"}])],
        [login("old"), login("new", "other")],
    ),
    "an existing Secret is the same": Row("", "", [login("old"), DB], [login("old"), OTHER], [login("old", "other")]),
    "an existing Secret that stays is not read": Row(
        "", "", [OTHER], [OTHER], [login("old", "other")], unreadable={"secret/other": OUTAGE}
    ),
    "a key is drawn anew beside the old one": Row(
        DB_BLOCKS,
        "at random",
        [login("old"), DB],
        lambda _: [secret("login", {"password": "old", "pw": draw()}), database(env=[from_secret("login", "pw")])],
    ),
    "a key and its variable are renamed": Row(
        BLOCKS, "at random", [login("old"), reading("password")], lambda _: [login(draw(), key="pw"), reading("pw")]
    ),
    "a key goes with its variable, and an unread one comes": Row(
        NOTES, "no longer has", [login("old"), reading("password")], lambda _: [login(draw(), key="pw"), reading()]
    ),
    "the chart reads another value": Row(
        BLOCKS,
        "value pw; the chart no longer takes it",
        [login("chosen"), WEB],
        given,
        values=({"pw": "chosen"}, {"pw": "chosen"}),
    ),
    "the chart reads another value, which is given": Row(
        "", "", [login("chosen"), WEB], given, values=({"pw": "chosen"}, auth("chosen"))
    ),
    "a rollback to a given one": Row(
        NOTES,
        "back to what revision 1 had",
        [login("new"), DB],
        [login("old"), DB],
        verb="rollback",
        values=(auth("old"), {}),
    ),
    "forgotten values": Row(
        f"{BLOCKS}; warning values-dropped",
        "came from the value auth.password; this deploy is not given",
        given(auth("chosen")),
        given,
        values=(auth("chosen"), {"tag": 2}),
    ),
    "a forgotten value in a variable": Row(
        DB_BLOCKS,
        "an existing Secret that holds it\nto keep the last deploy's values, give them again, or add: --reset-then",
        [plain("correct-horse")],
        [plain("default")],
        values=FORGOTTEN,
    ),
    "a value that is given empty": Row(
        BLOCKS,
        "came from the value auth.password; this deploy sets that value to nothing",
        given(auth("chosen")),
        given,
        values=(auth("chosen"), auth("")),
    ),
    "forgotten values, inside a URL": Row(
        BLOCKS,
        "auth.password",
        [login("db://u:chosen-once@h", key="url")],
        [login("db://u:changeme@h", key="url")],
        values=(auth("chosen-once"), {}),
    ),
    "forgotten values, given in base64": Row(
        BLOCKS, "auth.password", [login("chosen")], [login("changeme")], values=(auth("Y2hvc2Vu"), {})
    ),
    "given anew": Row(
        NOTES,
        "data.password, as the given values ask",
        given(auth("chosen")),
        given,
        values=(auth("chosen"), auth("again")),
    ),
    "given anew under a database": Row(NOTES, "", [login("old"), DB], [login("new"), DB], values=({}, auth("new"))),
    "a setting leaves a file": Row(
        NOTES,
        "",
        [login("level: verbose", key="app.yaml")],
        [login("level: info", key="app.yaml")],
        values=({"level": "verbose"}, {}),
    ),
    "emptied": Row(BLOCKS, "which becomes empty", [login("old")], [login("")]),
    "a setting is emptied": Row(WARNS, "", [login("old", key="suffix")], [login("", key="suffix")]),
    "the chart's own changes": Row(NOTES, "as the chart or its values ask", [login("old"), WEB], [login("new"), WEB]),
    "the chart's own changes under a database": Row(
        WARNS, "data of statefulset/db may need", [login("old"), DB], [login("new"), DB]
    ),
    "a rollback to the one before": Row(NOTES, "", [login("new"), DB], [login("old"), DB], verb="rollback"),
    "set by someone else": Row(
        BLOCKS,
        "which someone else has set",
        [login("")],
        [login("")],
        [set_by(login("made"), "operator", "data/password")],
        flags=("--force-conflicts",),
        method=Method.SERVER_SIDE,
    ),
    "drawn anew": Row(BLOCKS, "which the chart generates at random", [login("old")], lambda _: [login(draw())]),
    "drawn anew, as always": Row(
        WARNS, "as every deploy", [login("old")], lambda _: [login(draw())], older=[[login("older")]]
    ),
    "drawn anew, as always, under a database": Row(
        BLOCKS,
        "data of statefulset/db may need",
        [login("old"), DB],
        lambda _: [login(draw()), DB],
        older=[[login("older")]],
    ),
    "drawn anew for a workload without claims": Row(
        WARNS, "No workload with claims", [login("old"), WEB], lambda _: [login(draw()), WEB]
    ),
    "drawn anew for that, and for a database outside the release": Row(
        BLOCKS, "The data of statefulset/db", [login("old"), WEB], lambda _: [login(draw()), WEB], [DB]
    ),
    "a certificate drawn anew": Row(
        WARNS,
        "a certificate that the chart generates",
        [login(CERTIFICATE, key="tls.crt"), DB],
        lambda _: [login(CERTIFICATE + draw(), key="tls.crt"), DB],
    ),
    "drawn anew by a hook": Row(
        WARNS, "", [hook(login("old"), "pre-upgrade")], lambda _: [hook(login(draw()), "pre-upgrade")]
    ),
    "a hook's own changes": Row(NOTES, "", [hook(login("old"), "pre-upgrade")], [hook(login("new"), "pre-upgrade")]),
    "drawn anew by a hook under a database": Row(
        BLOCKS, "", [hook(login("old"), "pre-upgrade"), DB], lambda _: [hook(login(draw()), "pre-upgrade"), DB]
    ),
    "a key goes that is still named": Row(
        BLOCKS, "which deployment/web still names", [login("old"), WEB], [login("old", key="other"), WEB]
    ),
    "a key goes with its last reader": Row(
        NOTES, "no longer has", [login("old"), WEB], [login("old", key="other"), deployment("web")]
    ),
    "a key goes that nothing names": Row(NOTES, "no longer has", [login("old")], [login("old", key="other")]),
    "a key is renamed and drawn anew": Row(
        BLOCKS,
        "",
        [login("old"), DB],
        lambda _: [login(draw(), key="db-password"), database(env=[from_secret("login", "db-password")])],
    ),
    "the successor has another": Row(
        BLOCKS, "secret/auth has another value in data.password", [login("old"), DB], renamed("new")
    ),
    "the successor has the same": Row("", "", [login("old"), DB], renamed("old")),
    "the successor is given another": Row(NOTES, "", [login("old"), DB], renamed("new"), values=({}, auth("new"))),
    "adopted": Row(
        BLOCKS, "kubectl get secret/login", chart=[login("new")], live=[login("old")], values=({}, auth("new"))
    ),
    "unreadable": Row(
        "blocker unverified secret/login",
        "leader changed",
        [login("old")],
        [login("old")],
        unreadable={"secret/login": OUTAGE},
    ),
    "rendered without lookup": Row(
        "blocker unverified secret/login; warning unverified",
        "`lookup` keeps",
        [login("old")],
        lambda _: [login(draw())],
        more={"blind_templates": frozenset({"_helpers.tpl"})},
    ),
    "drawn anew for a workload on NFS": Row(BLOCKS, "", [login("old"), ON_NFS], lambda _: [login(draw()), ON_NFS]),
    "a hash is salted anew": Row(NOTES, "salts anew", salted({}), salted, values=(FORGOTTEN[0], FORGOTTEN[0])),
    "a hash of a forgotten password": Row(
        BLOCKS, "not given the value auth.password", salted({}), salted, values=FORGOTTEN
    ),
    "an argument falls back to the default": Row(
        f"blocker secret-change deployment/web; {DROPPED}",
        "came from the value auth.password",
        with_argument(FORGOTTEN[0]),
        with_argument,
        values=FORGOTTEN,
    ),
    "an argument is given anew": Row(
        "", "", with_argument(FORGOTTEN[0]), with_argument, values=(FORGOTTEN[0], auth("battery-staple"))
    ),
    "an argument that the chart no longer has": Row(
        "", "", with_argument(FORGOTTEN[0]), [deployment("web")], values=FORGOTTEN
    ),
    "a key of stringData is renamed, and the old one stays unread": Row(
        BLOCKS,
        "data.old-password",
        from_file("old", "old-password"),
        from_file("new", "password"),
        answers={"secret/login": BOTH_KEYS},
    ),
    "a new password on the claims of an earlier install": Row(
        DB_BLOCKS, "data-db-0 is from an earlier install", chart=postgres, live=[bound("data-db-0")], verb="install"
    ),
    "a given password on those claims": Row("", chart=postgres({}), live=[bound("data-db-0")], verb="install"),
    "a new password on new claims": Row("", chart=postgres, verb="install"),
    "a new password in a file, on the claims of an earlier install": Row(
        DB_BLOCKS,
        "data.password of secret/login",
        live=[bound("data-db-0")],
        verb="install",
        chart=lambda _: [login(draw()), mounting(database(image="mariadb:11"), secret={"secretName": "login"})],
    ),
    "Redis keeps no password in its data": Row(
        "",
        chart=lambda _: [login(draw()), database(image="redis:7", env=[from_secret("login")])],
        live=[bound("data-db-0")],
        verb="install",
    ),
    "a key goes, and another that is unlike it comes": Row(
        NOTES, "no longer has", [login("old", key="LDAP_PASSWORD")], lambda _: [login(draw(), key="METRICS_TOKEN")]
    ),
    "a key that the database does not read is drawn anew": Row(
        WARNS, "No workload with claims", [two_keys("old"), DB], lambda _: [two_keys(draw()), DB]
    ),
    "a file's password is given under a new name": Row(
        NOTES,
        "",
        [login("pass correct-horse", key="a.conf")],
        [login("pw=correct-horse", key="a.conf")],
        values=(auth("correct-horse"), {"users": {"password": "correct-horse"}}),
    ),
    "a key that only the database's client reads is drawn anew": Row(
        BLOCKS, "statefulset/db", [two_keys("old"), DB, CLIENT], lambda _: [two_keys(draw()), DB, CLIENT]
    ),
    "a new password under a key of any name, on old claims": Row(
        DB_BLOCKS,
        "generates PASSWORD",
        live=[bound("data-db-0")],
        verb="install",
        chart=lambda _: [login(draw(), key="root"), database(image="postgres:16", env=[from_secret("login", "root")])],
    ),
    "one that nothing reads": Row(
        "", live=[bound("data-db-0")], verb="install", chart=lambda _: [two_keys(draw()), postgres({})[1]]
    ),
}
test_rows = table(ROWS)
