"""No code offers something to paste without a scenario in `test_remedies.py`."""

import ast
import re

from helm_adopt.model.findings import Code, Harm
from helm_adopt.owners.table import RULES
from tests.invariants.test_remedies import SCENARIOS
from tests.support.site import CHECKOUT

PASTEABLE = re.compile(r": (--|helm |kubectl )")


def test_every_code_with_something_to_paste_has_a_scenario():
    """Reads each call that makes a finding, and the assignments to the names that it uses."""

    def offers(call, function):
        names = {each.id for each in ast.walk(call) if isinstance(each, ast.Name)}
        assignments = (each for each in ast.walk(function) if isinstance(each, ast.Assign | ast.AugAssign))
        used = [each for each in assignments if names & set(re.findall(r"\w+", ast.unparse(each).partition("=")[0]))]
        text = "\n".join(map(ast.unparse, [call, *used]))
        return PASTEABLE.search(text) or re.search(r"\bloss\(|accept=|remedies\.|commands\.\w+\(", text)

    trees = (ast.parse(path.read_text()) for path in CHECKOUT.glob("helm_adopt/**/*.py"))
    functions = (each for tree in trees for each in ast.walk(tree) if isinstance(each, ast.FunctionDef))
    offered = {
        Code[first.attr]
        for function in functions
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and call.args and isinstance(first := call.args[0], ast.Attribute)
        if ast.unparse(first.value) == "Code" and offers(call, function)
    }
    offered |= {each.code for each in RULES if each.harm is Harm.FAILS or PASTEABLE.search(each.hand_over)}

    assert Code.DATA_LOSS in offered and Code.SYSTEM_OBJECT in offered
    assert offered - SCENARIOS.keys() == set()
