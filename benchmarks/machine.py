"""The processor that a benchmark runs on."""

from pathlib import Path


def describe_processor() -> str:
    """Name the processor, and whether it has VNNI, which dominates int8 inference speed."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    fields = {name.strip(): value.strip() for name, _, value in lines}
    has_vnni = "vnni" in fields.get("flags", "")
    return f"{fields.get('model name', 'Unnamed')}, {'with' if has_vnni else 'without'} VNNI"
