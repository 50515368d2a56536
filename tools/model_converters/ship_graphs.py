"""Write the shipped networks' graphs, which hold no weights. Run it after a change to their code or configs."""

from mmdiffusiontrack.apis.exporting import trace_model
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.runtime import configs
from mmdiffusiontrack.runtime.export_folders import write_export
from mmdiffusiontrack.runtime.shipped_graphs import HOLLOW, KINDS


def main() -> None:
    for name in KINDS:
        config = configs.load_config(next(path for path, weights in NETWORKS.values() if weights == name))
        network = configs.build_model(config, name, "cpu")
        kind, graphs, facts = trace_model(network, config, hollow=True)
        if frozen := getattr(network, "backbone", None):
            origin = {"repository": frozen.repository, "prefix": frozen.prefix}
            facts["backbone"] = origin | {"int8": getattr(frozen, "int8", False)}
        files = {part: graph.SerializeToString() for part, graph in graphs.items()}
        write_export(HOLLOW / name, kind, files, facts)


if __name__ == "__main__":
    main()
