"""A build's report: one page with no script, in which every text stays text."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from backtrail_teacher.building.result import Result


def render_report(result: Result) -> str:
    loader = ChoiceLoader([PackageLoader(__package__ or ""), PackageLoader("backtrail.report")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    most_calls = int(max(one.figures.calls_per_case for one in result.experiments)) + 1
    return environment.get_template("build.html").render(result=result, most_calls=most_calls)
