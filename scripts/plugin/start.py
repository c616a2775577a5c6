"""Usage: python -I start.py ENVIRONMENT LC_CTYPE [ARG...]

Runs the plugin's own copy of helm_adopt. Under -I, nothing comes from the working folder or PYTHONPATH.
ENVIRONMENT is checked first. It is empty when set-up has just done that.
"""

import gc
import os
import sys

environment = sys.argv.pop(1)
# In the C locale Python exports an LC_CTYPE of its own, which Helm and its post-renderers should not inherit.
if users_ctype := sys.argv.pop(1):
    os.environ["LC_CTYPE"] = users_ctype
else:
    os.environ.pop("LC_CTYPE", None)

scripts = os.path.dirname(os.path.realpath(__file__))
root = os.path.dirname(os.path.dirname(scripts))
sys.path += [root, scripts]

import inventory  # noqa: E402

if environment and not inventory.is_intact(environment, os.path.join(root, "requirements.txt")):
    launch = os.path.join(scripts, "launch")
    os.execv(launch, [launch, "--environment-damaged", *sys.argv[1:]])

if not os.path.realpath(sys.prefix).startswith(root + os.sep):
    # The plugin's folder is read-only, and compiling at every start would be slow.
    sys.pycache_prefix = os.path.join(sys.prefix, "bytecode")

gc.disable()  # imports make no garbage; main() turns it on again

try:
    from helm_adopt.cli.main import main
except KeyboardInterrupt:
    sys.exit(130)

sys.argv[0] = "helm-adopt"
sys.exit(main())
