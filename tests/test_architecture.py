import ast
from collections import Counter

from conftest import ROOT

# A part may import only from its own line and the lines below.
LAYERS = [
    {"cli", "__main__"},
    {"apis"},
    {"engine"},
    {"datasets"},
    {"evaluation", "visualization"},
    {"models", "integrations"},
    {"assembly"},
    {"pipeline"},
    {"detectors", "cues", "offline"},
    {"trackers"},
    {"runtime"},
    {"io", "ops"},
    {"classes"},
    {"structures"},
    {"clock"},
    {"registry"},
    {"mmcv_ops", "errors", "version"},
]
PACKAGE = ROOT / "mmdiffusiontrack"


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    depth = {part: index for index, layer in enumerate(LAYERS) for part in layer}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, second, *_ in (f"{name}.".split(".") for name in imports_of(path) if part in depth):
            assert top != "mmdiffusiontrack" or depth[second] >= depth[part], f"{path} imports {second}"


def test_no_two_files_or_classes_share_a_name():
    paths = [path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    assert [name for name, count in Counter(path.name for path in paths).items() if count > 1] == []
    paths.remove(PACKAGE / "integrations/mmtrack.py")  # it registers the same types in an environment of its own
    nodes = (node for path in paths for node in ast.parse(path.read_text()).body)
    classes = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in classes.items() if count > 1] == []
