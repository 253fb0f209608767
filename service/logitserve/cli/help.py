"""Help that lists options under the titles of their groups."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = getattr(parameter, "rich_help_panel", None)
                if parameter.param_type_name == "argument":  # Without its type in Python.
                    record = str(parameter.metavar), record[1]
                sections[title or f"{parameter.param_type_name.title()}s"].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
