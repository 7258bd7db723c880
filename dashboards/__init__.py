"""Builds the Grafana dashboards in json/. Nothing at run time imports it."""
