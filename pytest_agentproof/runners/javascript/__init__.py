"""The runner of JavaScript and TypeScript suites."""
