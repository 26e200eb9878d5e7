"""The format of a saved graph, and the steps from each older version to the next."""

from .envelope import FileFormat, Record

# For each type, the fields of its evidence in a file and the constructor's parameter for each. A
# parameter can be renamed here alone. Any change to the fields needs a migration.
EVIDENCE_FIELDS = {
    "ResultGraph": {"columns": "names", "adjacency": "adjacency"},
    "ConsensusGraph": {"columns": "names", "frequencies": "frequencies"},
    "OrderedGraph": {
        "columns": "names",
        "order": "order",
        "p_values": "p_values",
        "alpha": "alpha",
        "required": "required",
        "kept": "diagnosed",
        "noise_p_values": "noise_p_values",
        "probabilities": "probabilities",
        "strengths": "strengths",
        "shifts": "shifts",
        "eligible": "eligible",
    },
    "DecidedGraph": {
        "columns": "names",
        "dag": "dag",
        "probabilities": "probabilities",
        "level": "level",
    },
    "PairGraph": {
        "columns": "names",
        "score": "score",
        "verdict": "verdict",
        "forward": "forward",
        "backward": "backward",
        "alpha": "alpha",
        "probability": "probability",
        "common_cause": "common_cause",
    },
    "ParentGraph": {
        "columns": "names",
        "target": "target",
        "parents": "parents",
        "p_value": "p_value",
        "alpha": "alpha",
        "least_violated": "least_violated",
        "breaking_environments": "breaking_environments",
    },
}
EVIDENCE_FIELDS["SeriesGraph"] = EVIDENCE_FIELDS["OrderedGraph"] | {
    "lags": "nodes",
    "context": "context",
    "periods": "periods",
}


def _to_version_2(record: Record) -> Record:
    """Two fields are renamed. Fields that version 1 lacks take the constructors' defaults."""
    renamed = {"names": "columns", "diagnosed": "kept"}
    evidence = {renamed.get(field, field): value for field, value in record["evidence"].items()}
    return record | {"evidence": evidence, "kinds": {}, "rows_used": {}}


def _to_version_3(record: Record) -> Record:
    """Nothing is hidden. New fields of the evidence take the constructors' defaults."""
    return record | {"latent": [], "hidden_causes": {}}


GRAPH_FILE = FileFormat("causallearn_pnlflow graph", [_to_version_2, _to_version_3])
