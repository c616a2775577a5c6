"""Finds the values under which a chart renders what is running, by probing the chart."""
