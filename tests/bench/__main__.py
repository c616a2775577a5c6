import argparse
import tempfile
from pathlib import Path

from tests.bench import adoption, deploy, doctor, scan, timing, values
from tests.support import ControlPlane, Site, installing

PARTS = {
    "help": adoption.help_text,
    "network": adoption.over_a_network,
    "scale": adoption.at_scale,
    "upgrade": deploy.upgrade,
    "prediction": deploy.prediction,
    "doctor": doctor.many_releases,
    "scan": scan.many_objects,
    "values": values.recovery,
}


def main():
    parser = argparse.ArgumentParser("scripts/bench", description="Time the installed plugin beside kubectl and Helm.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    timing.heading()
    for part in options.parts or PARTS:
        with (
            tempfile.TemporaryDirectory(prefix="helm-adopt-bench-") as folder,
            ControlPlane(Path(folder, "control-plane")) as control_plane,
            Site(control_plane, Path(folder, "site")) as site,
        ):
            installing.without_plugin(site).helm("plugin", "install", installing.copy_checkout(site.root / "plugin"))
            PARTS[part](site, options.rounds)


main()
