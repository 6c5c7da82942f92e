"""What lets a notebook show a result or a `Dataset`."""

from recordsmith.text import printable, redacted


class Displayed:
    def _repr_html_(self) -> str:
        # The only import that points up: a notebook asks the object itself for its view.
        from recordsmith.reports.notebook import render_view

        return render_view(self)


def short_repr(title: str, *facts: str) -> str:
    return printable(f"<recordsmith {redacted(title)}: {', '.join(filter(None, facts))}>")
