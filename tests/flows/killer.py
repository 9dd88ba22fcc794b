"""Runs a project's night in a fork for each `module:function` on standard input, and kills it after that call."""

import gc
import os
import signal
import sys
from importlib import import_module

gc.disable()
for name in (
    "recgate.flows.nightly",
    "recgate.ranking.tiles",
    "great_expectations",
    "mlflow.store.tracking.sqlalchemy_store",
):
    import_module(name)

for line in sys.stdin:
    folder, module, function = line.split()
    if not (child := os.fork()):
        real = getattr(import_module(module), function)
        setattr(sys.modules[module], function, lambda *a, real=real: (real(*a), os.kill(os.getpid(), signal.SIGKILL)))
        sys.modules["recgate"].run(folder)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
