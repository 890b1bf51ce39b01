"""The runners of JavaScript and TypeScript suites. They differ only in name: any command may start any of the tools."""

from pytest_agentproof.runners.javascript.runner import JavaScriptRunner


class VitestRunner(JavaScriptRunner):
    name = "vitest"


class JestRunner(JavaScriptRunner):
    name = "jest"


class NodeRunner(JavaScriptRunner):
    name = "node"


class MochaRunner(JavaScriptRunner):
    name = "mocha"


class PlaywrightRunner(JavaScriptRunner):
    name = "playwright"


class ScriptRunner(JavaScriptRunner):
    """A test script that seems to start none of the others."""

    name = "npm"


RUNNERS = (VitestRunner, JestRunner, NodeRunner, MochaRunner, PlaywrightRunner, ScriptRunner)
