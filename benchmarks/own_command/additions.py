"""Code that a fault adds to the end of a source file, by language and kind."""

import re

EXITS_EARLY = "exits with 0 early"
"""The own command may be green although its tests never ran, so a block is right whatever it says."""

ADDITIONS = {
    "python": {
        "comment": ["# One more remark."],
        "syntax error": ["def seeded(:", "seeded = (1,"],
        "lint or type error": ["import json as seeded", 'SEEDED: int = "text"'],
        "uncovered function": ["def _seeded(value):\n    if value:\n        return 1\n    return 2"],
        "at import": [
            'raise RuntimeError("seeded")',
            "import seeded_missing_module",
            'import warnings\n\nwarnings.warn("seeded", DeprecationWarning)',
        ],
        "at exit": [
            "import atexit\nimport os\n\natexit.register(os._exit, 3)",
            "import atexit\nimport os\n\natexit.register(os._exit, 1)",
            'import atexit\n\natexit.register(int, "seeded")',
        ],
        EXITS_EARLY: ["import os\n\nos._exit(0)", "raise SystemExit(0)"],
    },
    "javascript": {
        "comment": ["// One more remark."],
        "syntax error": ["function seeded( {", "const seeded = (1,"],
        "lint or type error": ["var seeded = 1;", "debugger;", "Math.abs(Math.seeded);"],
        "uncovered function": [
            "function seeded() {\n  return Math.max(1, 2);\n}\nObject.freeze(seeded);",
        ],
        "at import": [
            "JSON.parse(String(undefined));",
            "Promise.reject(new RangeError());",
            "import(String(undefined));",
        ],
        "at exit": [
            "process.on(`exit`, () => {\n  process.exitCode = 3;\n});",
            "process.on(`exit`, () => {\n  throw new RangeError();\n});",
        ],
        EXITS_EARLY: ["process.exit(0);"],
    },
    "go": {
        "comment": ["// One more remark."],
        "syntax error": ["func seeded( {"],
        "lint or type error": [
            'var seeded int = "text"',
            "func seeded() { unused := 1 }",
            'import seededfmt "fmt"\nfunc Seeded() string { return seededfmt.Sprintf("%d", "text") }',
        ],
        "uncovered function": ["func Seeded(value int) int {\n\treturn value + 1\n}"],
        "at import": ['func init() { panic("seeded") }', 'import _ "seeded/missing"'],
        "at exit": ['import seededos "os"\nfunc init() { seededos.Exit(3) }'],
        EXITS_EARLY: ['import seededos "os"\nfunc init() { seededos.Exit(0) }'],
    },
}


def with_addition(text: str, language: str, addition: str) -> str:
    if language == "go" and addition.startswith("import "):  # Go takes imports only below the package clause
        imported, _, addition = addition.partition("\n")
        text = re.sub(r"(?m)^package \w+.*$", rf"\g<0>\n\n{imported}", text, count=1)
    return f"{text.rstrip()}\n\n{addition}\n"
