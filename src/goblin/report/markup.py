"""Templates, in which everything is escaped unless it is marked as markup."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from goblin.report import spelling, verdict

_TEMPLATES = Environment(
    loader=PackageLoader("goblin.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(spelling=spelling, verdict=verdict)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)
