"""The format of a saved model. Its fields are named here, so the classes' own can change."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch

from ..inputs.column_types import ColumnType
from ..mechanisms.basis import Basis, Block
from ..mechanisms.codings import ClassCoding, Coding, EffectCodings, NumericCoding
from ..mechanisms.parameters import Offset, Parameters
from ..mechanisms.scales import NormalScores, Standardised
from ..results.envelope import FileFormat, Record
from ..results.hidden_causes import HiddenCause, as_hidden_causes
from ..results.labels import plain_label
from .association import Association
from .calendars import Calendar
from .context import Context
from .label_records import label_record, read_label
from .refits import Fits, Refits
from .system import Equation, System
from .unrolled import Dynamics
from .variables import Variable


def _to_version_2(record: Record) -> Record:
    """Nothing is hidden, so the model's own mechanisms give the joint distribution."""
    graphs: Record = {"drawn": [], "rare": [], "equations": []}
    added = {"association": None, "graphs": graphs, "freedom": None}
    return record | {"hidden_causes": {}, "joint": None, "dynamics": None} | added


MODEL_FILE = FileFormat("causallearn_pnlflow model", [_to_version_2])


def model_record(
    own: Fits, joint: Fits | None, learnt: bool, causes: Mapping[str, HiddenCause]
) -> Record:
    """All that a model is made from."""
    association = own.system.association
    return {
        "learnt": learnt,
        "hidden_causes": causes,
        "joint": joint and _fits_record(joint),
        "dynamics": own.dynamics and _dynamics_record(own.dynamics),
        "association": association and association._asdict(),
        "variables": list(map(_variable_record, own.system.variables)),
    } | _fits_record(own)


def read_model(record: Record) -> tuple[Fits, Fits | None, bool, dict[str, HiddenCause]]:
    """The inverse of `model_record`."""
    variables, association = list(map(_variable, record["variables"])), None
    if moments := record["association"]:
        mean, covariance = (np.array(moments[field], float) for field in ("mean", "covariance"))
        association = Association(moments["classes"], mean, covariance.reshape(2 * mean.shape))
    dynamics = record["dynamics"] and _dynamics(record["dynamics"])
    read = partial(_fits, variables=variables, association=association, dynamics=dynamics)
    own, joint = read(record), read(record["joint"]) if record["joint"] else None
    return own, joint, record["learnt"], as_hidden_causes(record["hidden_causes"])


def _fits_record(fits: Fits) -> Record:
    """Other graphs share most of their equations, so each lists only the places of its own."""
    halves, wholes, rare, freedom = fits.refits()
    distinct: dict[tuple[int, tuple[int, ...]], tuple[int, Equation]] = {}

    def changes(system: System) -> list[tuple[int, int]]:
        return [
            (j, distinct.setdefault((j, tuple(own.parents)), (len(distinct), own))[0])
            for j, own in enumerate(system.equations)
            if own.parents != fits.system.equations[j].parents
        ]

    graphs = {
        "drawn": list(map(changes, wholes)),
        "rare": [(changes(system), chance) for system, chance in rare],
        "equations": [_equation_record(own) for _, own in distinct.values()],
    }
    systems = [list(map(_equation_record, own.equations)) for own in (fits.system, *halves)]
    return {"systems": systems, "graphs": graphs, "freedom": freedom}


def _fits(
    record: Record,
    variables: list[Variable],
    association: Association | None,
    dynamics: Dynamics | None,
) -> Fits:
    system, *halves = (
        System(variables, list(map(_equation, own)), association) for own in record["systems"]
    )
    graphs = record["graphs"]
    others = list(map(_equation, graphs["equations"]))

    def changed(changes: list[tuple[int, int]]) -> System:
        equations = dict(enumerate(system.equations)) | {j: others[k] for j, k in changes}
        return System(variables, list(equations.values()), association)

    rare = [(changed(own), chance) for own, chance in graphs["rare"]]
    refits = Refits(halves, list(map(changed, graphs["drawn"])), rare, record["freedom"])
    return Fits(system, lambda: refits, dynamics)


def _dynamics_record(own: Dynamics) -> Record:
    context = own.context
    return {
        "nodes": own.nodes,
        "static": own.static,
        "time": context.time,
        "groups": context.groups,
        "calendar": context.calendar and tuple(context.calendar),
        "last": context.last,
        "group_labels": context.labels,
        "group_levels": context.levels,
        "trend": context.trend,
        "seasons": context.seasons,
    }


def _dynamics(record: Record) -> Dynamics:
    context = Context(
        record["time"],
        record["groups"],
        record["calendar"] and Calendar(*record["calendar"]),
        record["last"],
        list(map(plain_label, record["group_labels"])),
        list(map(tuple, record["group_levels"])),
        record["trend"],
        list(map(tuple, record["seasons"])),
    )
    return Dynamics(list(map(tuple, record["nodes"])), record["static"], context)


def _variable_record(own: Variable) -> Record:
    dtype, labels, categories, ordered = own.type
    codings = [own.codings.whole, *(own.codings.parts or ())] if own.codings else []
    return {
        "name": own.name,
        "kind": own.kind,
        "dtype": dtype,
        "labels": labels and list(map(label_record, labels)),
        "categories": categories and list(map(label_record, categories)),
        "ordered": ordered,
        "range": [own.low, own.high],
        "levels": own.levels,
        "whole": own.whole,
        "positive": own.positive,
        "codings": list(map(_coding_record, codings)),
        "atom": own.codings and own.codings.atom,
    }


def _variable(record: Record) -> Variable:
    labels, categories = (
        record[field] and list(map(read_label, record[field])) for field in ("labels", "categories")
    )
    # An earlier release wrote the names of Arrow dictionaries, which pandas cannot read back.
    dtype = "object" if record["dtype"].startswith("dictionary<") else record["dtype"]
    declared, codings = ColumnType(dtype, labels, categories, record["ordered"]), None
    if record["codings"]:
        whole, *parts = map(_coding, record["codings"])
        codings = EffectCodings(whole, (parts[0], parts[1]) if parts else None, record["atom"])
    low, high = record["range"]
    values = low, high, record["levels"], record["whole"]
    positive = record.get("positive", False)
    return Variable(record["name"], declared, record["kind"], *values, codings, positive)


def _coding_record(coding: Coding) -> Record:
    if isinstance(coding, ClassCoding):
        return dict(zip(("values", "classes", "shares", "lines"), coding, strict=True))
    measured, scores, logs = coding.scales
    return {
        "measured": tuple(measured),
        "logs": tuple(logs),
        "quantiles": scores.knots,
        "scores": scores.scores,
        "grid": [coding.step, coding.origin],
        "bounds": [bound if np.isfinite(bound) else None for bound in coding.bounds],
    }


def _coding(record: Record) -> Coding:
    if "classes" in record:
        values, shares, lines = (np.array(record[f], float) for f in ("values", "shares", "lines"))
        return ClassCoding(values, np.array(record["classes"], int), shares, lines)
    scores = NormalScores(np.array(record["quantiles"], float), np.array(record["scores"], float))
    scales = Standardised(*record["measured"]), scores, Standardised(*record["logs"])
    (low, high), (step, origin) = record["bounds"], record["grid"]
    bounds = -np.inf if low is None else low, np.inf if high is None else high
    return NumericCoding(scales, step, origin, bounds)


def _equation_record(own: Equation) -> Record:
    return {
        "parents": own.parents,
        "rows": own.n_rows,
        "signal_to_noise": own.signal_to_noise,
        "fit": own.parameters and _parameters_record(own.parameters),
    }


def _equation(record: Record) -> Equation:
    parameters = record["fit"] and _parameters(record["fit"])
    return Equation(record["parents"], parameters, record["rows"], record["signal_to_noise"])


def _parameters_record(own: Parameters) -> Record:
    tensors = {
        "pairs": own.pairs,
        "flow": own.flow,
        "weights": own.weights,
        "log_spread": own.log_spread,
        "log_density": own.log_density,
    }
    return {
        name: None if tensor is None else tensor.tolist() for name, tensor in tensors.items()
    } | {
        "family": own.family,
        "scale": own.scale,
        "bases": [[list(map(tuple, b.blocks)), *b[1:]] for b in (own.basis, own.spread_basis)],
        "occurrence": own.occurrence and _parameters_record(own.occurrence),
        "offset": own.offset
        and {
            "steps": own.offset.steps.tolist(),
            "places": own.offset.places.tolist(),
            "weights": own.offset.weights.tolist(),
        },
        "proportional": own.proportional,
    }


def _parameters(record: Record) -> Parameters:
    basis, spread_basis = (
        Basis(tuple(Block(bool(nominal), int(width)) for nominal, width in blocks), *rest)
        for blocks, *rest in record["bases"]
    )
    flow, weights = (
        torch.tensor(record[f], dtype=torch.float64, device="cpu") for f in ("flow", "weights")
    )
    log_spread, log_density = (
        record[f] and torch.tensor(record[f], dtype=torch.float64, device="cpu")
        for f in ("log_spread", "log_density")
    )
    # Version 1 has neither an offset nor a rule for positive columns, and answers without them.
    if offset := record.get("offset"):
        offset = Offset(
            torch.tensor(offset["steps"], dtype=torch.float64, device="cpu").view(-1, 3),
            torch.tensor(offset["places"], dtype=torch.long, device="cpu").view(-1, 2),
            torch.tensor(offset["weights"], dtype=torch.float64, device="cpu"),
        )
    return Parameters(
        record["family"],
        record["scale"],
        basis,
        torch.tensor(record["pairs"], dtype=torch.long, device="cpu").view(-1, 2),
        flow,
        weights,
        spread_basis,
        log_spread,
        log_density,
        record["occurrence"] and _parameters(record["occurrence"]),
        offset,
        record.get("proportional", False),
    )
