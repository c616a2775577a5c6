"""One workflow a file: gather facts, ask the checks, return a plan or a report."""
