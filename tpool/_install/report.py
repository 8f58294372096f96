"""What install() has done."""

from dataclasses import dataclass, field


class LeftAlone(Exception):
    """An adapter has changed nothing, for the reason given."""


@dataclass
class InstallReport:
    """What install() has done, by library. It changes as the waiting ones are imported.

    Attributes:
        switched: What now runs on tpool.
        left_alone: What does not, and why.
        waiting: The libraries that have not been imported yet.
    """

    __module__ = "tpool"

    switched: dict[str, str] = field(default_factory=dict)
    left_alone: dict[str, str] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"switched    {name}: {what}" for name, what in self.switched.copy().items()]
        lines += [f"left alone  {name}: {why}" for name, why in self.left_alone.copy().items()]
        lines += [f"waiting     {name}: not loaded yet" for name in self.waiting]
        return "\n".join(lines)
