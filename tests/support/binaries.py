"""Real programs from conda-forge, fetched on first use and cached outside the checkout.

`python -I binaries.py VERSION` prints the path of that Python. With no version, it fetches the servers and clients.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

KUBERNETES = {"1.21": "1.21.2", "1.34": "1.34.3"}
HELM = {"3.9": "3.9.0", "3.19": "3.19.0", "4.0": "4.0.1", "4.2": "4.2.0"}
ETCD = "3.4.16"
GNUPG = "2.4.5"
HELMFILE = "1.5.2"
DEFAULT_KUBERNETES = "1.34"
DEFAULT_HELM = "3.19"


class MissingProgram(RuntimeError):
    pass


def etcd():
    return _kubebuilder_asset("etcd") or from_conda_forge("etcd", "etcd", ETCD)


def kubectl():
    version = KUBERNETES[DEFAULT_KUBERNETES]
    return _kubebuilder_asset("kubectl") or from_conda_forge("kubectl", "kubernetes-client", version)


def kube_apiserver(version=DEFAULT_KUBERNETES):
    asset = _kubebuilder_asset("kube-apiserver") if version == DEFAULT_KUBERNETES else None
    return asset or from_conda_forge("kube-apiserver", "kubernetes-server", KUBERNETES[version])


def kube_controller_manager(version=DEFAULT_KUBERNETES):
    """Always conda-forge's: kubebuilder's assets have none."""
    return from_conda_forge("kube-controller-manager", "kubernetes-server", KUBERNETES[version])


def helm(version=DEFAULT_HELM):
    return from_conda_forge("helm", "kubernetes-helm", HELM[version])


def helmfile():
    return from_conda_forge("helmfile", "helmfile", HELMFILE)


def gpg():
    return from_conda_forge("gpg", "gnupg", GNUPG)


def python(version):
    return from_conda_forge("python3", "python", version)


def cache_folder():
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("HELM_ADOPT_TEST_CACHE") or Path(base, "helm-adopt-tests")).absolute()


def from_conda_forge(program, package, version):
    """The path of `program`, after installing its package unless that has been done."""
    prefix = cache_folder() / f"{package}-{version}"
    path, complete = prefix / "bin" / program, prefix / ".complete"
    if not (complete.exists() and path.exists()):
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not (complete.exists() and path.exists()):
                _install(f"{package}={version}", prefix)
                complete.touch()
    if not path.exists():
        raise MissingProgram(f"conda-forge's {package} {version} has no {program}")
    return path


def _install(spec, prefix):
    import rattler

    async def solve_and_install():
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        records = [each for each in records if each.name.normalized != "kubernetes-node"]  # large, and no node runs
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)

    print(f"Fetching {spec} from conda-forge", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:
        raise MissingProgram(f"cannot get {spec} from conda-forge: {error}") from error


def _kubebuilder_asset(program):
    folder = os.environ.get("KUBEBUILDER_ASSETS")
    if not folder:
        return None
    path = Path(folder, program).absolute()
    if not path.exists():
        raise MissingProgram(f"KUBEBUILDER_ASSETS is set, but {path} does not exist")
    return path


if __name__ == "__main__":
    if sys.argv[1:]:
        print(python(sys.argv[1]), flush=True)
    else:
        for fetch in (etcd, kube_apiserver, helm, kubectl):
            fetch()
        for version in HELM:
            helm(version)
        for version in KUBERNETES:
            kube_apiserver(version)
    os._exit(0)  # rattler's threads can crash a Python that shuts down just after an install
