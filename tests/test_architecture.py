import ast

from conftest import ROOT

# A part may import only from its own line and the lines below.
LAYERS = [
    {"cli", "__main__"},
    {"apis"},
    {"engine"},
    {"datasets"},
    {"evaluation", "visualization"},
    {"models"},
    {"integrations"},
    {"association"},
    {"io", "ops"},
    {"registry"},
    {"mmcv_ops", "errors", "version"},
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    depth = {part: index for index, layer in enumerate(LAYERS) for part in layer}
    package = ROOT / "mmdiffusiontrack"
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        for top, second, *_ in (f"{name}.".split(".") for name in imports_of(path) if part in depth):
            assert top != "mmdiffusiontrack" or depth[second] >= depth[part], f"{path} imports {second}"
            assert part != "association" or top not in ("torch", "mmengine", "mmdet"), f"{path} imports {top}"
