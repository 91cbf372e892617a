"""Reads a Grafana dashboard, and asks Prometheus for its variables and panels as Grafana does."""

import json
import re
import urllib.error
import urllib.parse

from agents import fetch

# What Grafana works out for a range of an hour, if the data source has its default scrape interval of 15 s.
RANGE_S, STEP_S, RATE_INTERVAL_S = 3600, 15, 60
LABEL_IN_LEGEND = re.compile(r"\{\{(\w+)\}\}")


def panels_of(dashboard):
    """Each by "ROW/TITLE". A collapsed row holds its panels, and an open one is followed by them."""
    found, row = {}, None
    for item in dashboard["panels"]:
        row = item["title"] if item["type"] == "row" else row
        for panel in item["panels"] if item["type"] == "row" else [item]:
            assert found.setdefault(f"{row}/{panel['title']}", panel) is panel, "two panels have one title"
    return found


def any_of(values):
    """A variable with several values is a regular expression in a PromQL string, so its backslashes are doubled."""
    escaped = [re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", value) for value in values]
    return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"


def substitute(text, variables):
    known = {"__range": f"{RANGE_S}s", "__rate_interval": f"{RATE_INTERVAL_S}s"} | variables
    return re.sub(r"\$(\w+)", lambda name: known[name[1]], text)


def name_in(panel, target, labels):
    """A series' legend, or in a table its row without the value. A label that the series lacks is a KeyError."""
    if panel["type"] != "table":
        return LABEL_IN_LEGEND.sub(lambda label: labels[label[1]], target["legendFormat"])
    columns = [name for name in panel["transformations"][0]["options"]["indexByName"] if name != "Value"]
    assert set(labels) <= set(columns), "the table would have a column that it gives no place"
    return " ".join(labels[name] for name in columns)


class Prometheus:
    def __init__(self, address):
        self.address = address

    def ask(self, path, **arguments):
        try:
            reply = json.loads(fetch(f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(arguments)}"))
        except urllib.error.HTTPError as refusal:
            raise AssertionError(f"{arguments}: {refusal.read().decode()}") from None
        assert "warnings" not in reply, reply
        return reply["data"]

    def instant(self, expression, **when):
        rows = self.ask("query", query=expression, **when)["result"]
        return [(row["metric"], float(row["value"][1])) for row in rows]

    def right_edge(self, expression, now):
        """The points of a graph that are at its end."""
        rows = self.ask("query_range", query=expression, start=now - RANGE_S, end=now, step=STEP_S)["result"]
        return [(row["metric"], float(row["values"][-1][1])) for row in rows if row["values"][-1][0] == now]


class View:
    """The dashboard at the Unix time `now`, with a value for each variable."""

    def __init__(self, dashboard, prometheus, now, variables):
        self.dashboard, self.prometheus, self.now, self.variables = dashboard, prometheus, now, variables

    def choosing(self, **variables):
        return View(self.dashboard, self.prometheus, self.now, self.variables | variables)

    def options(self, name):
        [query] = [each["query"] for each in self.dashboard["templating"]["list"] if each["name"] == name]
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", substitute(query, self.variables)).groups()
        within = {"match[]": selector, "start": self.now - RANGE_S, "end": self.now}
        return self.prometheus.ask(f"label/{label}/values", **within)

    def series(self, target):
        expression = substitute(target["expr"], self.variables)
        if target.get("instant"):
            return self.prometheus.instant(expression, time=self.now)
        return self.prometheus.right_edge(expression, self.now)

    def shown(self, title):
        """The panel's values, each by its legend or its row."""
        panel = panels_of(self.dashboard)[title]
        named = [
            (name_in(panel, target, labels), value)
            for target in panel["targets"]
            for labels, value in self.series(target)
        ]
        assert len(dict(named)) == len(named), "two series have one name"
        return dict(named)
