"""Plans and reports as text, Markdown, JSON and YAML."""
