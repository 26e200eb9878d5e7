"""The format of a saved model. Its fields are named here, so the classes' own can change."""

from collections.abc import Sequence

import numpy as np
import torch

from ..inputs.column_types import ColumnType
from ..mechanisms.basis import Basis, Block
from ..mechanisms.codings import ClassCoding, Coding, EffectCodings, NumericCoding
from ..mechanisms.scales import NormalScores, Standardised
from ..mechanisms.stack import Parameters
from ..results.envelope import FileFormat, Record
from ..results.labels import plain_label
from .association import Association
from .calendars import Calendar
from .context import Context
from .system import Equation, System
from .unrolled import Dynamics
from .variables import Variable


def _to_version_2(record: Record) -> Record:
    """Nothing is hidden, so the model's own mechanisms give the joint distribution."""
    return record | {"hidden_causes": {}, "joint": None, "dynamics": None}


MODEL_FILE = FileFormat("causallearn_pnlflow model", [_to_version_2])


def systems_record(systems: Sequence[System]) -> Record:
    """For systems that share their variables."""
    return {
        "variables": list(map(_variable_record, systems[0].variables)),
        "systems": [list(map(_equation_record, system.equations)) for system in systems],
    }


def read_systems(record: Record) -> list[System]:
    """The inverse of `systems_record`."""
    variables = list(map(_variable, record["variables"]))
    return [System(variables, list(map(_equation, own))) for own in record["systems"]]


def dynamics_record(own: Dynamics) -> Record:
    """What makes the systems one step of a time series."""
    (classes, mean, covariance), context = own.association, own.context
    return {
        "nodes": own.nodes,
        "static": own.static,
        "association": {"classes": classes, "mean": mean, "covariance": covariance},
        "time": context.time,
        "groups": context.groups,
        "calendar": context.calendar and tuple(context.calendar),
        "last": context.last,
        "group_labels": context.labels,
        "group_levels": context.levels,
        "trend": context.trend,
        "seasons": context.seasons,
    }


def read_dynamics(record: Record) -> Dynamics:
    """The inverse of `dynamics_record`."""
    moments = record["association"]
    mean, covariance = (np.array(moments[field], float) for field in ("mean", "covariance"))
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
    association = Association(moments["classes"], mean, covariance)
    return Dynamics(list(map(tuple, record["nodes"])), record["static"], association, context)


def _variable_record(own: Variable) -> Record:
    dtype, labels, categories, ordered = own.type
    codings = [own.codings.whole, *(own.codings.parts or ())] if own.codings else []
    return {
        "name": own.name,
        "kind": own.kind,
        "dtype": dtype,
        "labels": labels and list(map(plain_label, labels)),
        "categories": categories and list(map(plain_label, categories)),
        "ordered": ordered,
        "range": [own.low, own.high],
        "levels": own.levels,
        "whole": own.whole,
        "codings": list(map(_coding_record, codings)),
        "atom": own.codings and own.codings.atom,
    }


def _variable(record: Record) -> Variable:
    labels, categories = (
        record[field] and list(map(plain_label, record[field]))
        for field in ("labels", "categories")
    )
    declared, codings = ColumnType(record["dtype"], labels, categories, record["ordered"]), None
    if record["codings"]:
        whole, *parts = map(_coding, record["codings"])
        codings = EffectCodings(whole, (parts[0], parts[1]) if parts else None, record["atom"])
    low, high = record["range"]
    values = low, high, record["levels"], record["whole"]
    return Variable(record["name"], declared, record["kind"], *values, codings)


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
    }


def _parameters(record: Record) -> Parameters:
    basis, spread_basis = (
        Basis(tuple(Block(bool(nominal), int(width)) for nominal, width in blocks), *rest)
        for blocks, *rest in record["bases"]
    )
    flow, weights = (torch.tensor(record[f], dtype=torch.float64) for f in ("flow", "weights"))
    log_spread, log_density = (
        record[f] and torch.tensor(record[f], dtype=torch.float64)
        for f in ("log_spread", "log_density")
    )
    return Parameters(
        record["family"],
        record["scale"],
        basis,
        torch.tensor(record["pairs"], dtype=torch.long).view(-1, 2),
        flow,
        weights,
        spread_basis,
        log_spread,
        log_density,
        record["occurrence"] and _parameters(record["occurrence"]),
    )
