"""The model file: versioned JSON, checked when it is read."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from punn.data.columns import MAX_COLUMNS
from punn.data.files import PathLike, write_atomically
from punn.data.times import MIDNIGHT
from punn.errors import InputError
from punn.formula.expression import Expr, input_names, walk
from punn.formula.functions import FUNCTIONS
from punn.model.layers import Ensemble
from punn.model.model import Model
from punn.model.noise import PREDICTION, Noise

FORMAT, VERSION = "punn-model", 3
MAX_BYTES, MAX_DEPTH, MAX_NODES = 100_000_000, 100, 20_000


@dataclass(frozen=True)
class _Header:
    format: str
    version: int


@dataclass(frozen=True)
class _File(_Header):
    model: Model


def write_model(model: Model, path: PathLike) -> None:
    text = msgspec.json.encode(_File(FORMAT, VERSION, model), enc_hook=lambda number: number.item())
    write_atomically(path, msgspec.json.format(text, indent=1) + b"\n")


def read_model(path: PathLike) -> Model:
    if Path(path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a punn model: it is larger than the limit of {MAX_BYTES // 10**6} MB.")
    text = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        header = msgspec.json.decode(text, type=_Header)
        _require(header.format == FORMAT, f"its format is {header.format!r}")
        if 1 <= header.version <= VERSION:  # each version only adds to the one before
            model = _checked(msgspec.json.decode(text, type=_File).model)
            return _with_units(model, header.version) if header.version < 3 else model
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a punn model, or is damaged: {error}.") from None
    raise InputError(f"{path} has format version {header.version}, and this punn reads up to {VERSION}. Upgrade punn.")


def _with_units(model: Model, version: int) -> Model:
    """Version 1 kept the units of cells only in a warning, and took any in a prediction. So did 2 for the target."""
    notices = (re.fullmatch(r"Read (.*) as the numbers shown, without their '(.*)'\.", text) for text in model.warnings)
    units, otherwise = {notice[1]: notice[2] for notice in notices if notice}, None if version == 1 else ""
    columns = tuple(replace(each, unit=each.unit or units.get(repr(each.name), otherwise)) for each in model.columns)
    signature = replace(model.signature, target_unit=units.get(repr(model.targets[0])))
    return replace(model, columns=columns, signature=signature)


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _checked(model: Model) -> Model:
    names = {column.name for column in model.columns}
    _require(0 < len(names) == len(model.columns) <= MAX_COLUMNS, "its columns are missing, repeated or too many")
    for origin in {column.origin for column in model.columns} - {"", MIDNIGHT}:
        date.fromisoformat(origin)
    _require(names <= set(model.signature.inputs), "its signature lacks a column")
    _require(model.targets and len(model.classes) != 1, "it has no target or a single class")
    _require(not model.classes or len(model.targets) == 1, "it classifies several targets")
    _require(bool(model.laws) != bool(model.network), "it must hold either formulas or a network")
    known = {Expr("input", (), name) for name in names} | {Expr("constant", (), "pi")}
    known |= {Expr("level", (), (column.name, level)) for column in model.columns for level in column.levels}
    others = [each for law in model.laws for each in law.candidates if each.law]
    for law in [*model.laws, *filter(None, (each.law for each in others))]:
        _check_expression(law.expression, known | {Expr("parameter", (), name) for name in law.values})
        _require(sum(1 for _ in walk(law.expression)) <= MAX_NODES, "a formula is too long")
        _require(1 <= law.digits <= 17 and law.dof > 0, "a formula's digits or degrees of freedom are impossible")
        _check_noise(law.noise, input_names(law.expression))
        shapes = {(len(law.covariance_root), len(row)) for row in law.covariance_root}
        _require(model.classes or shapes == {(len(law.values),) * 2}, "a covariance does not match its parameters")
    _require(tuple(model.scores) == model.targets, "its scores are not those of its targets")
    _check_scores(model, [*model.scores.values(), *(each.scores for each in others)])
    if model.network:
        _check_network(model.network, known, len(model.output_names))
    else:
        _require(len(model.laws) == len(model.output_names), "it does not have one formula per output")
    return model


def _check_noise(noise: Noise, inputs: Collection[str]) -> None:
    for profile in filter(None, (noise.bars, noise.uneven)):
        _require(profile.along in (PREDICTION, *inputs), f"its scatter follows the unused input {profile.along!r}")
        knots = list(profile.knots)
        _require(1 < len(knots) == len(profile.factors) and knots == sorted({*knots}), "its scatter's knots are broken")


def _check_scores(model: Model, each: list[dict[str, Any]]) -> None:
    for scores in each:
        _require("confusion_matrix" in scores or not model.classes, "it has no confusion matrix")
        for name, value in scores.items():
            if name.endswith("confusion_matrix"):
                rows = msgspec.convert(value, list[list[int]])
                _require([*map(len, rows)] == [len(model.classes)] * len(model.classes), f"{name} has the wrong shape")
            else:
                msgspec.convert(value, int if name.endswith("rows") else float | None)


def _check_expression(expression: Expr, known: Collection[Expr], depth: int = 0) -> None:
    op, args, value = expression
    _require(depth <= MAX_DEPTH, "a formula is nested too deeply")
    if op == "number" or (op == "constant" and value != "pi"):
        _require(not args and isinstance(value, float) and math.isfinite(value), f"{value!r} is not a number")
    elif not args:
        _require(expression in known, f"a formula uses the unknown {op} {value!r}")
    else:
        arity = (
            len(args) if op in ("add", "mul") else 2 if op == "pow" else FUNCTIONS[op].arity if op in FUNCTIONS else 0
        )
        _require(len(args) == arity, f"a formula has {op!r} of {len(args)} argument(s)")
    for argument in args:
        _check_expression(argument, known, depth + 1)


def _check_network(network: Ensemble, known: Collection[Expr], outputs: int) -> None:
    for feature in network.features:
        _check_expression(feature, known)
    _require(network.members and all(network.members), "its network has no layers")
    for layers in network.members:
        signals = len(network.features)
        for layer in layers:
            _require(layer.activation in ("linear", "tanh", "logistic"), f"{layer.activation!r} is not an activation")
            _require({len(row) for row in layer.weights} == {signals + 1}, "a layer does not fit the one before")
            signals = len(layer.weights)
        _require(signals == outputs, "its network does not have one unit per output")
