"""A Snakemake job, as a wrapper describes it to the command."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from adaptiseq_wf.inputs.config import load_settings
from adaptiseq_wf.integrations.snakemake.settings import (
    WorkflowSettings,
    WrapperSettings,
    variables,
)
from adaptiseq_wf.model.errors import InputError


class JobDescription(Struct, frozen=True):
    input: dict[str, Any]
    inputs: list[str]
    output: dict[str, Any]
    outputs: list[str]
    params: dict[str, Any]
    wildcards: dict[str, str]
    threads: int
    log: str | None

    def settings(self, others: Collection[str] = (), **fixed: Any) -> WorkflowSettings:
        """Every parameter but the `others` is a setting, and so is each entry of `settings`."""
        given = {name: value for name, value in self.params.items() if name not in others}
        given = {**given.pop("settings", {}), **given, **fixed}
        if given.get("release_after"):
            raise InputError("release_after needs the imported workflow; a wrapper takes exec")
        return load_settings(given, None, variables(), WrapperSettings).for_pipeline()

    def named(self, name: str) -> str | None:
        """A value that a rule may give as a parameter or as a wildcard."""
        return self.params.get(name) or self.wildcards.get(name)

    def main(self, kind: str, name: str) -> str:
        """The input or output `name`, which need not be named if it is the only one."""
        named, paths = (self.input, self.inputs) if kind == "input" else (self.output, self.outputs)
        if name not in named and len(paths) != 1:
            raise InputError(f"the rule needs an {kind} called {name}")
        return str(named.get(name) or paths[0])

    def allows_failures(self) -> bool:
        return self.settings(self.params.keys() - {"settings", "allow_failures"}).allow_failures
