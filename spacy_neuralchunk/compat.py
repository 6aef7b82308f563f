"""Every use of another library's private attributes or undocumented behavior."""

import os
import re
import site
import string
import struct
import tempfile
import traceback
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import catalogue  # type: ignore[import-untyped]
import srsly
from spacy.language import FactoryMeta, Language
from spacy.tokens import SpanGroup
from spacy.util import registry
from thinc.api import Optimizer

from .errors import NeuralChunkError

if TYPE_CHECKING:
    from torch import Tensor

_MAX_FIELD_SIZE = 2**31 - 1  # the limit of spaCy's msgpack reader
_MAX_DEDUPLICATED_STRINGS = 100_000  # bounds memory; a duplicate string is harmless
_MAP, _BYTES, _LIST = b"\xdf", b"\xc6", b"\xdd"  # msgpack's tags; a 32-bit size follows each
_SHARED_FIELDS = ("version", "attrs")
_MAX_STEPS = "${training.max_steps}"
_MAX_RANGE_SIZE = 100  # the characters that `parse_regex` keeps of a range such as `a-z`
_CATEGORY_CHARACTERS = {"CATEGORY_DIGIT": string.digits, "CATEGORY_SPACE": " "}
_MAX_RATE = 0.001  # spaCy's default learning rate


class StoredSpan(NamedTuple):
    """The fields of a span, in the order in which spaCy serializes them."""

    id: int
    kb_id: int
    label: int
    start: int
    end: int
    start_char: int
    end_char: int


def read_stored_spans(group: SpanGroup) -> list[StoredSpan]:
    """Read the raw fields of the spans of `group`, which is safe after retokenization.

    Once tokens are merged, the last spans may lie outside the Doc, and indexing them raises.
    """
    attrs, group.attrs = group.attrs, {}  # user-defined attrs may not be serializable
    with cache_msgpack_codecs():
        packed = srsly.msgpack_loads(SpanGroup.to_bytes(group))["spans"]
    group.attrs = attrs
    return [StoredSpan._make(struct.unpack(">QQQllll", span)) for span in packed]


def count_components(nlp: Language) -> int:
    """Count the components of `nlp`. The public API formats an error message on every call."""
    return len(nlp._components)


def get_unchecked_run(session: Any) -> Callable[..., list[Any]]:
    """Return the native `run(output_names, feeds, options)` of the ONNX Runtime `session`.

    The public method first repeats in Python the checks that the native one makes.
    """
    return getattr(session, "_sess", session).run


def get_tensor_version(tensor: "Tensor") -> int:
    """Return the number of in-place changes to `tensor` or to any view of it."""
    return tensor._version


class RegexGroup(NamedTuple):
    """A node of a simplified regular expression. A leaf is a string of characters that it accepts,
    or that it probably accepts if it is a wildcard or a negated set."""

    alternatives: "list[list[RegexGroup | str]]"
    min_count: int = 1
    max_count: int = 1


def parse_regex(pattern: str) -> RegexGroup:
    """Convert the `re` syntax tree of `pattern`. Raises `re.error` if it is invalid."""
    return RegexGroup([_convert_regex_nodes(vars(re)["_parser"].parse(pattern))])


def _convert_regex_nodes(nodes: Any) -> list[RegexGroup | str]:
    return [_convert_regex_node(operator.name, argument) for operator, argument in nodes or ()]


def _convert_regex_node(operator: str, argument: Any) -> RegexGroup | str:
    match operator:
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            return RegexGroup([_convert_regex_nodes(argument[2])], *argument[:2])
        case "BRANCH" | "GROUPREF_EXISTS":
            branches = argument[1] if operator == "BRANCH" else argument[1:]
            return RegexGroup(list(map(_convert_regex_nodes, branches)))
        case "SUBPATTERN" | "ATOMIC_GROUP":
            body = argument[-1] if operator == "SUBPATTERN" else argument
            return RegexGroup([_convert_regex_nodes(body)])
        case "ASSERT" | "ASSERT_NOT":  # these consume no text
            return RegexGroup([_convert_regex_nodes(argument[1])], 0, 0)
        case "AT" | "GROUPREF" | "FAILURE":
            return ""
        case "LITERAL":
            return chr(argument)
        case "RANGE":
            return "".join(map(chr, range(argument[0], argument[1] + 1)[:_MAX_RANGE_SIZE]))
        case "IN" if argument[0][0].name != "NEGATE":
            return "".join(map(str, _convert_regex_nodes(argument)))
        case "CATEGORY" if argument.name in _CATEGORY_CHARACTERS:
            return _CATEGORY_CHARACTERS[argument.name]
    return string.ascii_lowercase


@contextmanager
def cache_msgpack_codecs() -> Iterator[None]:
    """Make srsly look up its codecs once. It otherwise scans all installed entry points for each
    span group that it packs or unpacks, which is 90% of the time of DocBin serialization."""
    registries = (srsly.msgpack_encoders, srsly.msgpack_decoders)
    uncached = [codecs for codecs in registries if "get_all" not in vars(codecs)]
    for codecs in uncached:
        codecs.get_all = _get_codecs(codecs, len(catalogue.REGISTRY)).copy
    try:
        yield
    finally:
        for codecs in uncached:
            vars(codecs).pop("get_all", None)


@lru_cache(maxsize=2)
def _get_codecs(codecs: catalogue.Registry, registry_size: int) -> dict[str, object]:
    """`registry_size` is part of the cache key, so that a newly registered codec is found."""
    return codecs.get_all()


def concatenate_doc_bins(parts: Iterable[bytes], temporary_path: Path | None) -> Iterator[bytes]:
    """Yield the bytes of one DocBin that concatenates many, without holding it in memory.

    parts: The serialized DocBins.
    temporary_path: The directory in which each field is spooled, or None for the system default.
    """
    with ExitStack() as stack:
        shared: dict[str, object] = {}
        spools: dict[str, tuple[bytes, IO[bytes]]] = {}
        sizes: Counter[str] = Counter()
        strings: set[str] = set()
        for part in parts:
            fields = srsly.msgpack_loads(zlib.decompress(part))
            shared = {name: fields.pop(name) for name in _SHARED_FIELDS}
            fields["strings"] = [text for text in fields["strings"] if text not in strings]
            if len(strings) < _MAX_DEDUPLICATED_STRINGS:
                strings.update(fields["strings"])
            for name, value in fields.items():
                if name not in spools:
                    file = stack.enter_context(tempfile.TemporaryFile(dir=temporary_path))
                    spools[name] = _BYTES if isinstance(value, bytes) else _LIST, file
                spools[name][1].write(value if isinstance(value, bytes) else _pack_items(value))
                sizes[name] += len(value)
                if sizes[name] > _MAX_FIELD_SIZE:
                    raise NeuralChunkError(
                        f"The DocBin field '{name}' has size {sizes[name]}, but spaCy can load at "
                        f"most {_MAX_FIELD_SIZE}. Split the input, or write JSON Lines."
                    )

        compressor = zlib.compressobj(level=1)
        yield compressor.compress(_pack_header(_MAP, len(shared) + len(spools)))
        for name, value in shared.items():
            yield compressor.compress(_pack_items([name, value]))
        for name, (tag, spool) in spools.items():
            yield compressor.compress(_pack_items([name]) + _pack_header(tag, sizes[name]))
            spool.seek(0)
            yield from map(compressor.compress, iter(partial(spool.read, 1 << 20), b""))
        yield compressor.flush()


def _pack_header(tag: bytes, size: int) -> bytes:
    return tag + size.to_bytes(4, "big")


def _pack_items(values: list[object]) -> bytes:
    """Pack `values` without the list header, which takes 1, 3 or 5 bytes by the list's length."""
    return srsly.msgpack_dumps(values)[1 if len(values) < 16 else 3 if len(values) < 2**16 else 5 :]


def install_optimizer_hook(nlp: Language, component_type: type) -> None:
    """Make `nlp.resume_training()` work with a config that was written for `spacy train`.

    spaCy resolves [training.optimizer] in isolation, so `${training.max_steps}` is undefined. The
    schedule also starts at 0 and only `spacy train` advances it, so a constant rate replaces it.

    nlp: The pipeline to patch. Other configs are unaffected.
    component_type: The hook applies only while `nlp` has a component of this type.
    """
    vars(nlp).setdefault("create_optimizer", partial(_create_optimizer, nlp, component_type))


class _ComponentMetas(dict[str, FactoryMeta]):
    """Replaces `Language._pipe_meta`, which `get_pipe_meta` and `analyze_pipes` read."""

    components: list[tuple[str, Any]]  # the pipeline's own list, which spaCy modifies in place
    component_type: type
    adapt_meta: Callable[[Any, FactoryMeta], FactoryMeta]

    def __getitem__(self, name: str) -> FactoryMeta:
        meta, component = super().__getitem__(name), dict(self.components).get(name)
        is_adapted = isinstance(component, self.component_type)
        return self.adapt_meta(component, meta) if is_adapted else meta


def install_meta_hook(
    nlp: Language, component_type: type, adapt_meta: Callable[[Any, FactoryMeta], FactoryMeta]
) -> None:
    """Make a component's meta depend on its settings. spaCy stores one meta for each factory.

    nlp: The pipeline to patch. It has at most one such hook.
    component_type: The base class of the components.
    adapt_meta: Returns the meta of one of them, given its factory's. It must be picklable.
    """
    metas = nlp._pipe_meta = _ComponentMetas(nlp._pipe_meta)
    metas.components = nlp._components
    metas.component_type, metas.adapt_meta = component_type, adapt_meta


def get_configured_score_weights(nlp: Language) -> dict[str, float | None]:
    """Return the mutable `[training.score_weights]` of `nlp`. Unlike `nlp.config`, this does not
    read the components' metas, or merge their default weights into it."""
    return nlp._config.get("training", {}).get("score_weights", {})


def find_evaluated_spans_key() -> str | None:
    """Return the `--spans-key` of the `spacy evaluate` that is calling, if one is."""
    return _find_caller_variable("spacy.cli.evaluate", "spans_key")


def find_training_score_weights() -> dict[str, float | None] | None:
    """Return the score weights of the `spacy train` that is calling, if one is."""
    return _find_caller_variable("spacy.training.loop", "score_weights")


def _find_caller_variable(module_name: str, name: str) -> Any:
    """spaCy passes no option of its commands to a component. Use the result only for messages."""
    frames = (
        f for f, _ in traceback.walk_stack(None) if f.f_globals.get("__name__") == module_name
    )
    return next((frame.f_locals[name] for frame in frames if name in frame.f_locals), None)


def _create_optimizer(nlp: Language, component_type: type) -> Optimizer:
    schedule = nlp.config["training"]["optimizer"].get("learn_rate")
    has_component = any(isinstance(pipe, component_type) for _, pipe in nlp.components)
    if not has_component or not isinstance(schedule, dict) or _MAX_STEPS not in schedule.values():
        return type(nlp).create_optimizer(nlp)
    settings = nlp.config.interpolate()["training"]["optimizer"]
    rate = min(settings["learn_rate"].get("initial_rate", _MAX_RATE), _MAX_RATE)
    return registry.resolve({"optimizer": {**settings, "learn_rate": rate}})["optimizer"]


@contextmanager
def isolate_ray_environment() -> Iterator[None]:
    """Set the environment so that Ray listens only on loopback and makes no outbound requests."""
    original = dict(os.environ)
    with tempfile.TemporaryDirectory() as home:
        # Even with usage reporting off, Ray queries the cloud providers' metadata services,
        # unless this file exists in the home directory.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home, USERPROFILE=home)
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(original)
