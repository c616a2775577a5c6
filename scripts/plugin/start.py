"""Usage: python -I start.py LC_CTYPE [ARG...]

Runs the plugin's own copy of helm_adopt. Under -I, nothing comes from the working folder or PYTHONPATH.
"""

import gc
import os
import sys

# In the C locale Python exports an LC_CTYPE of its own, which Helm and its post-renderers should not inherit.
if users_ctype := sys.argv.pop(1):
    os.environ["LC_CTYPE"] = users_ctype
else:
    os.environ.pop("LC_CTYPE", None)

root = os.path.realpath(os.path.join(__file__, os.pardir, os.pardir, os.pardir))
sys.path.append(root)
if not os.path.realpath(sys.prefix).startswith(root + os.sep):
    # The plugin's folder is read-only, and compiling at every start would be slow.
    sys.pycache_prefix = os.path.join(sys.prefix, "bytecode")

gc.disable()  # imports make no garbage; main() turns it on again

from helm_adopt.cli.main import main  # noqa: E402

sys.argv[0] = "helm-adopt"
sys.exit(main())
